#include "client/loader/cache.h"

#include <stdio.h>
#include <stdlib.h>

#include "proto/clock.h"
#include "proto/view.h"

#define CLOSE_WAIT_MS 500

struct cache_entry {
    struct table_entry link; /* by the hash's low half */
    XXH128_hash_t hash;
    uint64_t stamp, bytes;
    corelane_job *job, *store;
    bool is_finished;
    struct cache_entry *next_unfinished;
};

corelane_status cache_open(struct cache *cache, const corelane_loader_options *options,
                           corelane_error *err) {
    if (options->cache_folder && options->cache_in_memory)
        return fail(err, CORELANE_INVALID, "a cache is in memory or in a folder, not both");
    if (options->cache_folder) {
        cache->kind = CACHE_FOLDER;
        return folder_open(&cache->folder, options->cache_folder, options->cache_bytes, err);
    }
    cache->kind = options->cache_in_memory ? CACHE_MEMORY : CACHE_NONE;
    cache->limit_bytes = options->cache_bytes;
    return CORELANE_OK;
}

static void set_bytes(struct cache *cache, struct cache_entry *entry, uint64_t bytes) {
    if (cache->kind != CACHE_MEMORY)
        return;
    pool_add_kept_bytes(cache->pool, (int64_t)(bytes - entry->bytes));
    cache->bytes += bytes - entry->bytes;
    entry->bytes = bytes;
}

static void mark_finished(struct cache *cache, struct cache_entry *entry) {
    struct cache_entry **link = &cache->unfinished;
    while (*link != entry)
        link = &(*link)->next_unfinished;
    *link = entry->next_unfinished;
    entry->is_finished = true;
}

/* The jobs that read the entry keep its memory for as long as they need it. */
static void remove_entry(struct cache *cache, struct cache_entry *entry) {
    if (!entry->is_finished)
        mark_finished(cache, entry);
    set_bytes(cache, entry, 0);
    table_remove(&cache->entries, &entry->link);
    corelane_job_release(entry->store);
    corelane_job_release(entry->job);
    free(entry);
}

static void abandon_entry(struct table_entry *link, void *cache) {
    struct cache_entry *entry = (struct cache_entry *)link;
    if (!entry->is_finished)
        corelane_job_cancel(entry->store ? entry->store : entry->job);
    remove_entry(cache, entry);
}

static void finish_stores(struct cache *cache) {
    uint64_t deadline_ns = clock_now_ns() + CLOSE_WAIT_MS * NS_PER_MS;
    corelane_status status = jobs_wait(cache->pool, NULL, 0, 0, NULL);
    cache_advance(cache);
    for (struct cache_entry *entry = cache->unfinished, *next; entry; entry = next) {
        next = entry->next_unfinished;
        if (!entry->store)
            abandon_entry(&entry->link, cache);
    }
    while (cache->unfinished && status != CORELANE_CLOSED && clock_now_ns() < deadline_ns) {
        status = jobs_wait(cache->pool, &cache->unfinished->store, 1, CLOSE_WAIT_MS / 10, NULL);
        cache_advance(cache);
    }
}

void cache_close(struct cache *cache) {
    if (cache->kind == CACHE_FOLDER)
        finish_stores(cache);
    table_each(&cache->entries, abandon_entry, cache);
    table_free(&cache->entries);
    corelane_job_release(cache->model);
    free(cache->tensors);
    folder_close(&cache->folder);
}

static uint64_t outputs_bytes(const struct manifest *results) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < results->output_count; i++)
        bytes += (uint64_t)view_bytes(&results->outputs[i].view);
    return bytes;
}

corelane_status cache_learn(struct cache *cache, corelane_job *plan, corelane_error *err) {
    const struct manifest *results = job_results(plan);
    cache->model = plan;
    if (results->output_count == 0 || results->outputs[0].patch >= 0)
        return CORELANE_OK; /* a plug-in's fixed step cut patches, which an entry cannot hold */
    if (!(cache->tensors = calloc(results->output_count, sizeof *cache->tensors)))
        return fail_memory(err);
    for (; cache->tensor_count < results->output_count; cache->tensor_count++)
        cache->tensors[cache->tensor_count].key = results->outputs[cache->tensor_count].key;
    cache->expected_bytes = outputs_bytes(results);
    return CORELANE_OK;
}

static bool has_room(struct cache *cache, uint64_t more_bytes) {
    if (cache->kind == CACHE_FOLDER)
        return !cache->folder.refused_bytes;
    if (cache->limit_bytes)
        return cache->bytes + more_bytes <= cache->limit_bytes;
    return pool_add_kept_bytes(cache->pool, 0) + more_bytes <= pool_budget_bytes(cache->pool) / 2;
}

static corelane_status start_entry(struct cache *cache, const struct item *item,
                                   const struct job_draft *user, XXH128_hash_t hash,
                                   struct cache_entry **made, corelane_error *err) {
    struct job_draft draft = {.zone = user->zone, .timeout_ms = user->timeout_ms};
    draft.task.wants_origins = true;
    draft_set_steps(&draft, &cache->programs->fixed);
    TRY(items_feed(cache->items, item, &draft, err));
    struct cache_entry *entry = calloc(1, sizeof *entry);
    corelane_status status =
        entry ? draft_submit(&draft, cache->pool, &entry->job, err) : fail_memory(err);
    if (status != CORELANE_OK) {
        free(entry);
        return status;
    }
    entry->hash = hash;
    entry->link.id = hash.low64;
    entry->next_unfinished = cache->unfinished;
    cache->unfinished = *made = entry;
    table_add(&cache->entries, &entry->link);
    set_bytes(cache, entry, cache->expected_bytes);
    return CORELANE_OK;
}

static corelane_status feed_outputs(const struct cache *cache, corelane_job *source,
                                    struct job_draft *job, corelane_error *err) {
    TRY(draft_make_inputs(job, cache->tensor_count, err));
    uint32_t dependency = draft_depend(job, source);
    for (size_t i = 0; i < cache->tensor_count; i++) {
        const char *key = cache->tensors[i].key;
        job->task.inputs[i] =
            (struct ref){key, REF_OUTPUT, .dependency = dependency, .output = key};
    }
    return CORELANE_OK;
}

static corelane_status name_file(const struct cache *cache, XXH128_hash_t hash, size_t index,
                                 msgpack_zone *zone, struct ref *ref, corelane_error *err) {
    struct entry_path path = folder_tensor_path(&cache->folder, hash, index);
    ref->path_count = 1;
    if (!(ref->paths = zone_alloc(zone, 1, sizeof *ref->paths)) ||
        !(ref->paths[0] = zone_text(zone, path.text, strlen(path.text))))
        return fail_memory(err);
    return CORELANE_OK;
}

/* From the entry that folder_find has just described. */
static corelane_status feed_files(const struct cache *cache, XXH128_hash_t hash,
                                  struct job_draft *job, corelane_error *err) {
    TRY(draft_make_inputs(job, cache->tensor_count, err));
    for (size_t i = 0; i < cache->tensor_count; i++) {
        const struct stored *tensor = &cache->tensors[i];
        job->task.inputs[i] = (struct ref){
            .key = tensor->key,
            .kind = REF_MAPPED,
            .label = tensor->view.is_label ? LABEL_YES : LABEL_NO,
            .view = tensor->view,
            .origin = tensor->origin,
        };
        TRY(name_file(cache, hash, i, job->zone, &job->task.inputs[i], err));
    }
    return CORELANE_OK;
}

static XXH128_hash_t entry_hash(const struct cache *cache, const struct item *item,
                                uint64_t stamp) {
    if (cache->kind == CACHE_MEMORY)
        return items_identity(cache->items, item->index);
    XXH128_hash_t hash = items_digest(cache->items, item);
    hash_mix(&hash, &stamp, sizeof stamp);
    hash_mix(&hash, &cache->programs->fixed_digest, sizeof hash);
    return hash;
}

static struct cache_entry *find_entry(struct cache *cache, XXH128_hash_t hash, uint64_t stamp) {
    struct cache_entry *entry = (struct cache_entry *)table_find(&cache->entries, hash.low64);
    if (!entry || (XXH128_isEqual(entry->hash, hash) && entry->stamp == stamp))
        return entry;
    remove_entry(cache, entry);
    return NULL;
}

corelane_status cache_feed(struct cache *cache, const struct item *item, uint64_t stamp,
                           struct job_draft *job, struct cache_use *use, corelane_error *err) {
    use->source = FROM_ITEM;
    draft_set_steps(job, &cache->programs->random);
    if (cache->tensor_count > 0) {
        use->hash = entry_hash(cache, item, stamp);
        struct cache_entry *entry = find_entry(cache, use->hash, stamp);
        if (entry) {
            use->source = FROM_MEMORY;
            return feed_outputs(cache, entry->job, job, err);
        }
        if (cache->kind == CACHE_FOLDER &&
            folder_find(&cache->folder, use->hash, cache->tensors, cache->tensor_count)) {
            use->source = FROM_FOLDER;
            return feed_files(cache, use->hash, job, err);
        }
        if (has_room(cache, cache->expected_bytes)) {
            TRY(start_entry(cache, item, job, use->hash, &entry, err));
            entry->stamp = stamp;
            use->source = FROM_NEW_ENTRY;
            job->priority++; /* ahead of the later items' fixed steps, which are queued by then */
            return feed_outputs(cache, entry->job, job, err);
        }
        cache->is_full = true;
    }
    draft_set_steps(job, &cache->programs->whole);
    job->task.c_order_step = cache->kind == CACHE_NONE ? 0 : cache->programs->random.first + 1;
    return items_feed(cache->items, item, job, err);
}

static void describe_outputs(struct cache *cache, const struct cache_entry *entry) {
    for (size_t i = 0; i < cache->tensor_count; i++) {
        const struct output *output;
        if (manifest_find(job_results(entry->job), cache->tensors[i].key, &output, NULL))
            continue;
        cache->tensors[i].view = output->view;
        cache->tensors[i].origin = output->origin;
    }
}

/* The tensors go by their numbers here, since a private key is not passed through a job. */
static corelane_status draft_store(struct cache *cache, struct cache_entry *entry,
                                   msgpack_zone *zone) {
    struct job_draft draft = {.zone = zone, .task.only_destinations = true};
    draft_set_steps(&draft, &cache->programs->none);
    TRY(feed_outputs(cache, entry->job, &draft, NULL));
    TRY(draft_make_destinations(&draft, cache->tensor_count, NULL));
    for (size_t i = 0; i < cache->tensor_count; i++) {
        TRY(name_file(cache, entry->hash, i, zone, &draft.task.destinations[i], NULL));
        draft.task.destinations[i].kind = REF_FILE;
        const char *name = strrchr(draft.task.destinations[i].paths[0], '/') + 1;
        draft.task.destinations[i].key = draft.task.inputs[i].key = name;
    }
    return draft_submit(&draft, cache->pool, &entry->store, NULL);
}

static bool start_store(struct cache *cache, struct cache_entry *entry) {
    msgpack_zone zone;
    describe_outputs(cache, entry);
    if (!folder_reserve(&cache->folder, entry->hash, cache->tensors, cache->tensor_count) ||
        !msgpack_zone_init(&zone, ZONE_CHUNK_BYTES))
        return false;
    corelane_status status = draft_store(cache, entry, &zone);
    msgpack_zone_destroy(&zone);
    return status == CORELANE_OK;
}

/* Returns whether the entry is still wanted in memory. */
static bool advance_entry(struct cache *cache, struct cache_entry *entry) {
    corelane_job *job = entry->store ? entry->store : entry->job;
    corelane_status status = job_outcome(job, NULL);
    if (status != CORELANE_OK) {
        if (status == CORELANE_IO && entry->store) {
            folder_remove(&cache->folder, entry->hash);
            job_outcome(job, &cache->failure);
        }
        return status == CORELANE_AGAIN;
    }
    tally_add_job(cache->tally, job);
    if (entry->store) {
        describe_outputs(cache, entry);
        folder_commit(&cache->folder, entry->hash, cache->tensors, cache->tensor_count);
        return false;
    }
    cache->expected_bytes = outputs_bytes(job_results(job));
    if (cache->kind == CACHE_FOLDER)
        return start_store(cache, entry);
    mark_finished(cache, entry);
    set_bytes(cache, entry, cache->expected_bytes);
    return has_room(cache, 0);
}

void cache_advance(struct cache *cache) {
    for (struct cache_entry *entry = cache->unfinished, *next; entry; entry = next) {
        next = entry->next_unfinished;
        if (!advance_entry(cache, entry))
            remove_entry(cache, entry);
    }
}

void cache_count(struct cache *cache, const struct cache_use *use) {
    bool is_hit = use->source == FROM_MEMORY || use->source == FROM_FOLDER;
    cache->hits += is_hit;
    cache->misses += !is_hit;
}

json_t *cache_report(const struct cache *cache) {
    if (cache->kind == CACHE_NONE)
        return json_null();
    bool is_folder = cache->kind == CACHE_FOLDER;
    uint64_t limit_bytes = is_folder ? cache->folder.limit_bytes : cache->limit_bytes;
    if (!is_folder && !limit_bytes)
        limit_bytes = pool_budget_bytes(cache->pool) / 2;
    return json_pack("{s:I, s:I, s:I, s:I, s:b, s:o}", "hits", (json_int_t)cache->hits, "misses",
                     (json_int_t)cache->misses, "bytes",
                     (json_int_t)(is_folder ? cache->folder.used_bytes : cache->bytes),
                     "limit_bytes", (json_int_t)(limit_bytes < INT64_MAX ? limit_bytes : INT64_MAX),
                     "is_full", cache->is_full, "error",
                     cache->failure.status ? json_message(cache->failure.message) : json_null());
}

static void remove_if_over_limit(struct table_entry *link, void *context) {
    struct cache *cache = context;
    if (cache->bytes > cache->limit_bytes)
        remove_entry(cache, (struct cache_entry *)link);
}

bool cache_shrink(struct cache *cache) {
    if (cache->bytes == 0)
        return false;
    cache->limit_bytes = (cache->bytes + 1) / 2;
    table_each(&cache->entries, remove_if_over_limit, cache);
    return true;
}
