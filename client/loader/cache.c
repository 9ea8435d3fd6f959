#include "client/loader/cache.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "client/json.h"
#include "client/results.h"
#include "client/wait.h"
#include "proto/clock.h"
#include "proto/view.h"

#define CLOSE_WAIT_MS 500
/* A cache in memory grows only while this part of the budget stays free for the jobs themselves. */
#define HEADROOM_SHARE 8
/* With this part of its limit free, a cache tries items whose size it does not know. */
#define TRIAL_SHARE 32
/* A budget may be set higher than `ulimit -v` allows. A cache takes at most this part of that. */
#define ADDRESS_SHARE 4

struct cache_entry {
    struct table_entry link; /* by the hash's low half */
    XXH128_hash_t hash;
    enum entry_state {
        ENTRY_ABSENT, /* only its size is known */
        ENTRY_COMING,
        ENTRY_TRIAL, /* coming, but it will have room only if it is smaller than expected */
        ENTRY_HELD   /* in memory */
    } state;
    uint64_t stamp, bytes;
    corelane_job *job, *store;
    LIST_ENTRY(cache_entry) unfinished;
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
    cache->has_own_limit = options->cache_bytes > 0;
    cache->limit_bytes = options->cache_bytes ?: cache->pool->budget_bytes / 2;
    struct rlimit address;
    if (getrlimit(RLIMIT_AS, &address) == 0 && address.rlim_cur != RLIM_INFINITY)
        cache->limit_bytes = min_u64(cache->limit_bytes, address.rlim_cur / ADDRESS_SHARE);
    return CORELANE_OK;
}

static bool is_unfinished(const struct cache_entry *entry) {
    return entry->state == ENTRY_COMING || entry->state == ENTRY_TRIAL;
}

/* Takes an entry out of the totals before a change (-1), and puts it back afterwards (+1). */
static void count_entry(struct cache *cache, const struct cache_entry *entry, uint64_t sign) {
    if (entry->state == ENTRY_COMING)
        cache->coming_bytes += sign * entry->bytes;
    if (entry->state == ENTRY_HELD) {
        cache->bytes += sign * entry->bytes;
        cache->pool->kept_bytes += sign * entry->bytes;
    }
}

/* The jobs that read an entry keep its memory for as long as they need it. */
static void set_state(struct cache *cache, struct cache_entry *entry, enum entry_state state,
                      uint64_t bytes) {
    count_entry(cache, entry, -1);
    if (is_unfinished(entry))
        LIST_REMOVE(entry, unfinished);
    entry->state = state;
    entry->bytes = bytes;
    if (is_unfinished(entry))
        LIST_INSERT_HEAD(&cache->unfinished, entry, unfinished);
    count_entry(cache, entry, 1);
    if (state != ENTRY_ABSENT)
        return;
    corelane_job_release(entry->store);
    corelane_job_release(entry->job);
    entry->job = entry->store = NULL;
}

static void remove_entry(struct cache *cache, struct cache_entry *entry) {
    set_state(cache, entry, ENTRY_ABSENT, 0);
    table_remove(&cache->entries, &entry->link);
    free(entry);
}

static void abandon_entry(struct table_entry *link, void *cache) {
    struct cache_entry *entry = (struct cache_entry *)link;
    if (is_unfinished(entry))
        corelane_job_cancel(entry->store ? entry->store : entry->job);
    remove_entry(cache, entry);
}

void cache_drop_unfinished(struct cache *cache) {
    cache_advance(cache);
    for (struct cache_entry *entry = LIST_FIRST(&cache->unfinished), *next; entry; entry = next) {
        next = LIST_NEXT(entry, unfinished);
        if (!entry->store)
            abandon_entry(&entry->link, cache);
    }
}

static void finish_stores(struct cache *cache) {
    uint64_t deadline_ns = clock_now_ns() + CLOSE_WAIT_MS * NS_PER_MS;
    corelane_status status = jobs_poll(cache->pool);
    cache_drop_unfinished(cache);
    while (!LIST_EMPTY(&cache->unfinished) && status != CORELANE_CLOSED &&
           clock_now_ns() < deadline_ns) {
        status = jobs_wait(cache->pool, &LIST_FIRST(&cache->unfinished)->store, 1,
                           CLOSE_WAIT_MS / 10, NULL);
        cache_advance(cache);
    }
}

void cache_close(struct cache *cache) {
    if (cache->kind == CACHE_FOLDER)
        finish_stores(cache);
    table_each(&cache->entries, abandon_entry, cache);
    table_free(&cache->entries);
    folder_close(&cache->folder);
}

static void note_size(struct cache *cache, uint64_t bytes) {
    cache->expected_bytes = bytes;
    cache->smallest_bytes = cache->knows_size ? min_u64(cache->smallest_bytes, bytes) : bytes;
    cache->knows_size = true;
}

static bool has_patches(const struct manifest *results) {
    return results->output_count > 0 && results->outputs[0].patch >= 0;
}

void cache_expect(struct cache *cache, const struct manifest *plan) {
    note_size(cache, results_bytes(plan));
    cache->cuts_patches = cache->kind == CACHE_FOLDER && has_patches(plan);
}

/* ---- Room ---- */

static uint64_t limit_bytes(const struct cache *cache) {
    return cache->kind == CACHE_FOLDER ? cache->folder.limit_bytes : cache->limit_bytes;
}

/* The default limit is for all of a pool's loaders together, and their items' arrays count too. */
static uint64_t bytes_under_limit(const struct cache *cache) {
    return minus_u64(cache->limit_bytes,
                     cache->has_own_limit ? cache->bytes : cache->pool->kept_bytes);
}

static uint64_t room_bytes(struct cache *cache) {
    if (cache->kind == CACHE_FOLDER)
        return folder_room_bytes(&cache->folder);
    uint64_t in_pool =
        minus_u64(cache->pool->room_bytes, cache->pool->budget_bytes / HEADROOM_SHARE);
    return min_u64(bytes_under_limit(cache), in_pool);
}

/* Whether to make an entry. An item's size is known only once it has been made, so one large item
 * must not stand for all. Each is tried once, unless there is little room for any. */
static enum entry_state choose_state(struct cache *cache, const struct cache_entry *known) {
    uint64_t room = room_bytes(cache);
    if ((known ? known->bytes : cache->expected_bytes) <= minus_u64(room, cache->coming_bytes))
        return ENTRY_COMING;
    bool is_worth_trying = room > min_u64(cache->smallest_bytes, limit_bytes(cache) / TRIAL_SHARE);
    return !known && is_worth_trying ? ENTRY_TRIAL : ENTRY_ABSENT;
}

/* ---- Feeding jobs ---- */

static corelane_status add_entry(struct cache *cache, XXH128_hash_t hash, uint64_t stamp,
                                 struct cache_entry **entry, corelane_error *err) {
    if (!(*entry = malloc(sizeof **entry)))
        return fail_memory(err);
    **entry = (struct cache_entry){{hash.low64}, hash, ENTRY_ABSENT, stamp, cache->expected_bytes};
    table_add(&cache->entries, &(*entry)->link);
    return CORELANE_OK;
}

static corelane_status submit_entry(struct cache *cache, struct cache_entry *entry,
                                    const struct item *item, const struct job_draft *user,
                                    corelane_error *err) {
    /* A Python step that draws after all must not draw the same for every item. */
    struct job_draft draft = {.zone = user->zone,
                              .task = {.seed = user->task.seed, .sample = (uint64_t)item->index},
                              .timeout_ms = user->timeout_ms,
                              .keeps_warnings = true,
                              .is_cache_entry = true};
    draft_set_steps(&draft, cache->program, STEPS_CACHEABLE);
    TRY(items_feed(item, &draft, err));
    return stages_submit(&draft, &cache->program->python, cache->pool, &entry->job, err);
}

static corelane_status feed_outputs(corelane_job *source, struct job_draft *job,
                                    corelane_error *err) {
    TRY(draft_make_inputs(job, 1, err));
    job->task.inputs[0] = (struct ref){.kind = REF_SAMPLE, .dependency = draft_depend(job, source)};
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

static corelane_status feed_files(const struct cache *cache, XXH128_hash_t hash,
                                  struct stored_sample stored, struct job_draft *job,
                                  corelane_error *err) {
    TRY(draft_make_inputs(job, stored.count, err));
    for (size_t i = 0; i < stored.count; i++) {
        const struct stored *tensor = &stored.tensors[i];
        job->task.inputs[i] = (struct ref){
            .key = tensor->key,
            .kind = REF_MAPPED,
            .label = tensor->view.is_label ? LABEL_YES : LABEL_NO,
            .view = tensor->view,
            .provenance = tensor->provenance,
        };
        TRY(name_file(cache, hash, i, job->zone, &job->task.inputs[i], err));
    }
    return CORELANE_OK;
}

static XXH128_hash_t entry_hash(const struct cache *cache, const struct item *item,
                                uint64_t stamp) {
    if (cache->kind == CACHE_MEMORY)
        return items_identity(item);
    XXH128_hash_t hash = items_digest(item);
    hash_mix(&hash, &stamp, sizeof stamp);
    hash_mix(&hash, &cache->program->cache_digest, sizeof hash);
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
    use->passing_bytes = 0;
    draft_set_steps(job, cache->program, STEPS_AFTER_CACHE);
    if (cache->kind != CACHE_NONE && !cache->cuts_patches && !item->owner->is_passing) {
        use->hash = entry_hash(cache, item, stamp);
        struct cache_entry *entry = find_entry(cache, use->hash, stamp);
        if (entry && entry->job && !use->avoids_memory) {
            use->source = FROM_MEMORY;
            return feed_outputs(entry->job, job, err);
        }
        struct stored_sample stored;
        if (cache->kind == CACHE_FOLDER &&
            folder_find(&cache->folder, use->hash, job->zone, &stored)) {
            use->source = FROM_FOLDER;
            return feed_files(cache, use->hash, stored, job, err);
        }
        enum entry_state state = use->avoids_memory ? ENTRY_ABSENT : choose_state(cache, entry);
        if (state != ENTRY_ABSENT) {
            if (!entry)
                TRY(add_entry(cache, use->hash, stamp, &entry, err));
            TRY(submit_entry(cache, entry, item, job, err));
            set_state(cache, entry, state, entry->bytes);
            if (state == ENTRY_TRIAL || cache->kind == CACHE_FOLDER)
                use->passing_bytes = entry->bytes;
            use->source = FROM_NEW_ENTRY;
            job->priority++; /* ahead of the later items' entries, which are queued by then */
            return feed_outputs(entry->job, job, err);
        }
        cache->is_full |= !use->avoids_memory;
    }
    draft_set_steps(job, cache->program, STEPS_ALL);
    return items_feed(item, job, err);
}

/* ---- Finishing entries ---- */

static corelane_status describe_outputs(const struct cache_entry *entry, msgpack_zone *zone,
                                        struct stored_sample *stored, corelane_error *err) {
    const struct manifest *results = job_results(entry->job);
    stored->count = results->output_count;
    if (!(stored->tensors = zone_alloc(zone, stored->count, sizeof *stored->tensors)))
        return fail_memory(err);
    for (size_t i = 0; i < stored->count; i++) {
        const struct output *output = &results->outputs[i];
        stored->tensors[i] = (struct stored){output->key, output->view, output->provenance};
    }
    return CORELANE_OK;
}

static corelane_status submit_store(struct cache *cache, struct cache_entry *entry,
                                    struct stored_sample stored, msgpack_zone *zone) {
    struct job_draft draft = {.zone = zone, .task.only_destinations = true, .keeps_warnings = true};
    draft_set_steps(&draft, cache->program, STEPS_NONE);
    TRY(feed_outputs(entry->job, &draft, NULL));
    TRY(draft_make_destinations(&draft, stored.count, NULL));
    for (size_t i = 0; i < stored.count; i++) {
        TRY(name_file(cache, entry->hash, i, zone, &draft.task.destinations[i], NULL));
        draft.task.destinations[i].kind = REF_FILE;
        draft.task.destinations[i].key = stored.tensors[i].key;
    }
    return draft_submit(&draft, cache->pool, &entry->store, NULL);
}

static void leave_out(struct cache *cache, struct cache_entry *entry, uint64_t bytes) {
    cache->is_full = true;
    set_state(cache, entry, ENTRY_ABSENT, bytes);
}

/* The loader goes on without the entry, so the first such failure is also a warning. */
static void report_failure(struct cache *cache, const corelane_error *failure) {
    corelane_error warning;
    error_set(&warning, failure->status, "items are not being cached: %s", failure->message);
    if (cache->failure.status == CORELANE_OK)
        pool_warn(cache->pool, warning.message);
    cache->failure = *failure;
}

static void keep_in_memory(struct cache *cache, struct cache_entry *entry) {
    uint64_t bytes = max_u64(entry->job->block.bytes, job_record_bytes(job_results(entry->job)));
    note_size(cache, bytes);
    if (bytes > bytes_under_limit(cache) || job_is_reclaimed(entry->job)) {
        leave_out(cache, entry, bytes);
        return;
    }
    cache->is_full = false;
    set_state(cache, entry, ENTRY_HELD, bytes);
}

static void start_store(struct cache *cache, struct cache_entry *entry, msgpack_zone *zone) {
    struct folder *folder = &cache->folder;
    struct stored_sample stored;
    cache->cuts_patches |= has_patches(job_results(entry->job));
    /* Another rank may have stored it meanwhile. */
    if (cache->cuts_patches || folder_find(folder, entry->hash, zone, &stored) ||
        describe_outputs(entry, zone, &stored, NULL) != CORELANE_OK) {
        remove_entry(cache, entry);
        return;
    }
    uint64_t bytes = folder_entry_bytes(stored);
    note_size(cache, bytes);
    corelane_error failure;
    corelane_status status = folder_reserve(folder, entry->hash, bytes, &failure);
    if (status == CORELANE_BUSY) {
        leave_out(cache, entry, bytes);
    } else if (status != CORELANE_OK) {
        if (status == CORELANE_IO)
            report_failure(cache, &failure);
        remove_entry(cache, entry);
    } else if (submit_store(cache, entry, stored, zone) != CORELANE_OK) {
        folder_remove(folder, entry->hash);
        remove_entry(cache, entry);
    }
}

/* `failure` is the store job's, if it has one. A folder that was deleted under it is no error. */
static void end_store(struct cache *cache, struct cache_entry *entry, corelane_status status,
                      msgpack_zone *zone, corelane_error *failure) {
    struct stored_sample stored;
    if (status == CORELANE_OK)
        status = describe_outputs(entry, zone, &stored, failure);
    if (status == CORELANE_OK)
        status = folder_commit(&cache->folder, entry->hash, stored, failure);
    if (status == CORELANE_OK)
        cache->is_full = false;
    else if (folder_remove(&cache->folder, entry->hash) && status == CORELANE_IO)
        report_failure(cache, failure);
    remove_entry(cache, entry);
}

static void advance_entry(struct cache *cache, struct cache_entry *entry) {
    corelane_job *job = entry->store ? entry->store : entry->job;
    corelane_error failure;
    corelane_status status = job_outcome(job, entry->store ? &failure : NULL);
    msgpack_zone zone;
    if (status == CORELANE_AGAIN || !msgpack_zone_init(&zone, ZONE_CHUNK_BYTES))
        return;
    if (status == CORELANE_OK) {
        tally_add_job(cache->tally, job);
        warned_show_new(cache->warned, job);
    }
    if (entry->store)
        end_store(cache, entry, status, &zone, &failure);
    else if (status == CORELANE_NO_MEMORY)
        leave_out(cache, entry, job_can_never_fit(job) ? UINT64_MAX : entry->bytes);
    else if (status != CORELANE_OK)
        remove_entry(cache, entry);
    else if (cache->kind == CACHE_FOLDER)
        start_store(cache, entry, &zone);
    else
        keep_in_memory(cache, entry);
    msgpack_zone_destroy(&zone);
}

static void forget_if_reclaimed(struct table_entry *link, void *cache) {
    struct cache_entry *entry = (struct cache_entry *)link;
    if (entry->state == ENTRY_HELD && job_is_reclaimed(entry->job))
        leave_out(cache, entry, entry->bytes);
}

void cache_advance(struct cache *cache) {
    for (struct cache_entry *entry = LIST_FIRST(&cache->unfinished), *next; entry; entry = next) {
        next = LIST_NEXT(entry, unfinished);
        advance_entry(cache, entry);
    }
    uint64_t reclaims = cache->pool->reclaims;
    if (reclaims != cache->reclaims_seen)
        table_each(&cache->entries, forget_if_reclaimed, cache);
    cache->reclaims_seen = reclaims;
}

/* ---- Stats ---- */

void cache_count(struct cache *cache, const struct cache_use *use) {
    bool is_hit = use->source == FROM_MEMORY || use->source == FROM_FOLDER;
    cache->hits += is_hit;
    cache->misses += !is_hit;
}

json_t *cache_report(struct cache *cache) {
    if (cache->kind == CACHE_NONE)
        return json_null();
    if (cache->kind == CACHE_MEMORY) {
        jobs_poll(cache->pool);
        cache_advance(cache);
    }
    uint64_t bytes = cache->kind == CACHE_FOLDER ? folder_used_bytes(&cache->folder) : cache->bytes;
    return json_pack("{s:I, s:I, s:I, s:I, s:b, s:o}", "hits", (json_int_t)cache->hits, "misses",
                     (json_int_t)cache->misses, "bytes", (json_int_t)bytes, "limit_bytes",
                     (json_int_t)min_u64(limit_bytes(cache), INT64_MAX), "is_full", cache->is_full,
                     "error",
                     cache->failure.status ? json_message(cache->failure.message) : json_null());
}
