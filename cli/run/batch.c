#include "batch.h"

#include <stdlib.h>
#include <string.h>

#include "member.h"
#include "text.h"

void batch_settle(struct batch *batch, size_t sample, enum item_outcome outcome,
                  const char *error) {
    struct batch_item *item = &batch->items[sample];
    batch->counts[item->outcome]--;
    batch->counts[outcome]++;
    item->outcome = (uint8_t)outcome;
    if (outcome == OUTCOME_FAILED)
        item->error = text_copy(error);
}

void batch_count_patches(struct batch *batch, size_t sample, corelane_job *job) {
    int count = 0;
    for (size_t i = 0; batch->patch_count > 0 && i < corelane_job_output_count(job); i++) {
        int patch = -1;
        corelane_job_output_at(job, i, NULL, &patch, NULL, NULL);
        count = patch >= count ? patch + 1 : count;
    }
    batch->items[sample].patch_count = count;
}

struct result_key *batch_find_key(const struct batch *batch, const char *name) {
    for (size_t i = 0; i < batch->key_count; i++)
        if (strcmp(batch->keys[i].name, name) == 0)
            return &batch->keys[i];
    return NULL;
}

size_t batch_size(const struct batch *batch) {
    return batch->work.dataset.sample_count - batch->counts[OUTCOME_ELSEWHERE];
}

uint64_t batch_budget_bytes(const struct batch *batch) {
    const json_t *memory = json_object_get(batch->layout, "memory");
    return (uint64_t)member_integer(memory, "bytes");
}

void batch_free(struct batch *batch) {
    for (size_t i = 0; batch->items && i < batch->work.dataset.sample_count; i++) {
        free(batch->items[i].error);
        free(batch->items[i].plan);
        json_decref(batch->items[i].warnings);
    }
    for (size_t i = 0; i < batch->key_count; i++)
        free(batch->keys[i].name);
    free(batch->items);
    free(batch->keys);
    json_decref(batch->layout);
    json_decref(batch->counters);
    work_free(&batch->work);
}
