#include "client/loader/warned.h"

#include <stdlib.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

static void show_if_new(struct warned *warned, corelane_pool *pool, const char *text) {
    uint64_t hash = XXH3_64bits(text, strlen(text));
    if (warned->count > MAX_LOADER_WARNINGS || table_find(&warned->hashes, hash))
        return;
    if (++warned->count > MAX_LOADER_WARNINGS) {
        pool_warn(pool, "this loader has had too many different warnings, and shows no more");
        return;
    }
    pool_warn(pool, text);
    struct table_entry *entry = malloc(sizeof *entry);
    if (!entry)
        return; /* it will be shown again */
    *entry = (struct table_entry){.id = hash};
    table_add(&warned->hashes, entry);
}

void warned_show_new(struct warned *warned, const corelane_job *job) {
    if (job->earlier)
        warned_show_new(warned, job->earlier);
    const struct manifest *results = job_results(job);
    for (size_t i = 0; i < results->warning_count; i++)
        show_if_new(warned, job->pool, results->warnings[i]);
}

static void forget(struct table_entry *entry, void *hashes) {
    table_remove(hashes, entry);
    free(entry);
}

void warned_free(struct warned *warned) {
    table_each(&warned->hashes, forget, &warned->hashes);
    table_free(&warned->hashes);
}
