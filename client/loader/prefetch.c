#include <stdlib.h>

#include "client/loader/loader.h"
#include "proto/view.h"

#define MAX_FAILED_PROBES 8
#define COLUMN_MIN_ROW_BYTES 256 /* smaller rows come back in the workers' replies */

enum { PROBE_WHOLE, PROBE_CACHEABLE };

/* ---- The forecast ---- */

static void forecast_free(struct forecast *forecast) {
    for (size_t i = 0; forecast->keys && i < forecast->key_count; i++)
        free(forecast->keys[i].key);
    free(forecast->keys);
    forecast->keys = NULL;
    forecast->key_count = 0;
}

static void forecast_learn_keys(struct forecast *forecast, const struct manifest *results,
                                size_t count) {
    forecast->keys = calloc(count, sizeof *forecast->keys);
    for (forecast->key_count = 0; forecast->keys && forecast->key_count < count;) {
        char *key = strdup(results->outputs[forecast->key_count].key);
        if (!key)
            return;
        forecast->keys[forecast->key_count++].key = key;
    }
}

static bool forecast_has_keys(const struct forecast *forecast, const struct manifest *results,
                              size_t count) {
    bool is_same = forecast->keys && forecast->key_count == count;
    for (size_t i = 0; is_same && i < count; i++)
        is_same = strcmp(forecast->keys[i].key, results->outputs[i].key) == 0;
    return is_same;
}

/* If memory runs out there is no forecast, which only costs time. */
static void forecast_learn(struct forecast *forecast, const struct manifest *results) {
    size_t count = results_key_count(results);
    if (!forecast_has_keys(forecast, results, count))
        forecast_free(forecast);
    if (count > 0 && !forecast->keys)
        forecast_learn_keys(forecast, results, count);
    if (!forecast->keys || forecast->key_count != count) {
        forecast_free(forecast);
        return;
    }
    forecast->patches = results->outputs[results->output_count - 1].patch + 1;
    forecast->sample_bytes = results_bytes(results);
    forecast->record_bytes = job_record_bytes(results);
    for (size_t i = 0; i < count; i++)
        forecast->keys[i].row = results->outputs[i].view;
}

static void forecast_learn_batch(struct forecast *forecast, const corelane_batch *batch) {
    forecast_learn(forecast, job_results(batch->rows[batch->row_count - 1].sample->job));
    for (size_t i = 0; i < forecast->key_count; i++) {
        struct expected *expected = &forecast->keys[i];
        expected->varies = false;
        for (size_t row = 0; row < batch->row_count; row++) {
            const struct output *output = row_find(&batch->rows[row], expected->key);
            expected->varies |= !output || !rows_agree(&expected->row, &output->view);
        }
    }
}

/* ---- Probes ---- */

static corelane_status get_item(const corelane_loader *loader, struct pick pick, msgpack_zone *zone,
                                struct item *item, corelane_error *err) {
    TRY(items_get(pick.values ?: &loader->items, pick.values ? pick.record : pick.item, zone, item,
                  err));
    item->index = pick.item;
    return CORELANE_OK;
}

/* No plan can say what a Python step will give. */
static bool wants_probe(const corelane_loader *loader, int which) {
    const struct loader_program *program = &loader->program;
    if (which == PROBE_WHOLE)
        return !loader->prefetch.forecast.keys &&
               !python_steps_are_in(&program->python, 0, program->step_count);
    return loader->cache.kind != CACHE_NONE && !loader->cache.knows_size &&
           !python_steps_are_in(&program->python, 0, program->cacheable_count);
}

static void probes_abandon(struct prefetch *prefetch) {
    for (size_t i = 0; i < COUNT_OF(prefetch->probes); i++) {
        job_abandon(prefetch->probes[i]);
        prefetch->probes[i] = NULL;
    }
}

static corelane_status probes_submit(corelane_loader *loader, msgpack_zone *zone,
                                     corelane_error *err) {
    struct prefetch *prefetch = &loader->prefetch;
    struct pick pick;
    struct item item;
    TRY(order_pick(&loader->order, prefetch->next, (size_t)prefetch->probes_failed, &pick, err));
    TRY(get_item(loader, pick, zone, &item, err));
    struct job_draft draft = {
        .zone = zone,
        .task = {.mode = TASK_PLAN},
        .keeps_warnings = true,
        .priority = 1,
        .timeout_ms = loader->timeout_ms,
    };
    TRY(items_feed(&item, &draft, err));
    draft_set_steps(&draft, &loader->program, STEPS_ALL);
    if (wants_probe(loader, PROBE_WHOLE))
        TRY(draft_submit(&draft, loader->pool, &prefetch->probes[PROBE_WHOLE], err));
    draft_set_steps(&draft, &loader->program, STEPS_CACHEABLE);
    if (wants_probe(loader, PROBE_CACHEABLE))
        TRY(draft_submit(&draft, loader->pool, &prefetch->probes[PROBE_CACHEABLE], err));
    return CORELANE_OK;
}

/* Learns the outputs from one item's headers, so that even the first batch is written in place and
 * fits the cache. Returns CORELANE_AGAIN until they are known, or several items have failed to
 * tell. */
static corelane_status probe(corelane_loader *loader, corelane_error *err) {
    struct prefetch *prefetch = &loader->prefetch;
    corelane_job **whole = &prefetch->probes[PROBE_WHOLE],
                 **cacheable = &prefetch->probes[PROBE_CACHEABLE];
    if (*whole || *cacheable) {
        corelane_status whole_status = *whole ? job_outcome(*whole, NULL) : CORELANE_EMPTY;
        corelane_status cacheable_status =
            *cacheable ? job_outcome(*cacheable, NULL) : CORELANE_EMPTY;
        if (whole_status == CORELANE_AGAIN || cacheable_status == CORELANE_AGAIN)
            return CORELANE_AGAIN;
        if (whole_status == CORELANE_OK)
            forecast_learn(&prefetch->forecast, job_results(*whole));
        if (cacheable_status == CORELANE_OK)
            cache_expect(&loader->cache, job_results(*cacheable));
        probes_abandon(prefetch);
        prefetch->probes_failed++;
    }
    bool is_known = !wants_probe(loader, PROBE_WHOLE) && !wants_probe(loader, PROBE_CACHEABLE);
    if (is_known || prefetch->probes_failed >= MAX_FAILED_PROBES)
        return CORELANE_OK;
    msgpack_zone zone;
    if (!msgpack_zone_init(&zone, ZONE_CHUNK_BYTES))
        return fail_memory(err);
    corelane_status status = probes_submit(loader, &zone, err);
    msgpack_zone_destroy(&zone);
    return status == CORELANE_OK ? CORELANE_AGAIN : status;
}

/* ---- Submitting ---- */

static corelane_status add_columns(corelane_loader *loader, corelane_batch *batch,
                                   corelane_error *err) {
    const struct forecast *forecast = &loader->prefetch.forecast;
    /* A lone row is a batch as it is. One that cannot fit must fail as its item, not as a column.
     */
    if (!forecast->keys || batch->is_lean || (batch->sample_count == 1 && forecast->patches <= 1) ||
        batch->bytes > pool_budget_bytes(loader->pool))
        return CORELANE_OK;
    if (!(batch->columns = zone_alloc(&batch->zone, forecast->key_count, sizeof *batch->columns)))
        return fail_memory(err);
    for (size_t i = 0; i < forecast->key_count; i++) {
        const struct expected *expected = &forecast->keys[i];
        struct column *column = &batch->columns[batch->column_count];
        column->rows = expected->row;
        if (expected->varies || strcmp(expected->key, OBJECTS_KEY) == 0 ||
            view_bytes(&column->rows) < COLUMN_MIN_ROW_BYTES ||
            (forecast->patches &&
             rows_stack(&column->rows, forecast->patches, NULL) != CORELANE_OK))
            continue;
        if (!(column->key = zone_text(&batch->zone, expected->key, strlen(expected->key))))
            return fail_memory(err);
        uint64_t bytes = batch->sample_count * (uint64_t)view_bytes(&column->rows);
        TRY(block_submit(loader->pool, bytes, &column->block, err));
        batch->column_count++;
    }
    return CORELANE_OK;
}

static corelane_status submit_sample(corelane_loader *loader, corelane_batch *batch,
                                     struct sample *sample, struct pick pick, corelane_error *err) {
    TRY(get_item(loader, pick, &batch->zone, &sample->item, err));
    sample->pick = pick;
    sample->has_stamp = loader->cache.kind != CACHE_NONE || batch->epoch != loader->place.epoch;
    sample->stamp = 0;
    if (sample->has_stamp)
        TRY(stamps_of_item(&loader->stamps, &sample->item, &sample->stamp, err));
    struct job_draft draft = {
        .zone = &batch->zone,
        .task = {.seed = loader->order.seed, .epoch = batch->epoch, .sample = pick.draw},
        .keeps_warnings = true,
        .priority = sample->job != NULL, /* a replacement is late already */
        .timeout_ms = loader->timeout_ms,
    };
    TRY(draft_make_destinations(&draft, batch->column_count, err));
    for (size_t i = 0; i < batch->column_count; i++) {
        const struct column *column = &batch->columns[i];
        draft.task.destinations[i] = (struct ref){
            .key = column->key,
            .kind = REF_SHARED,
            .is_optional = true,
            .view = column->rows,
            .dependency = draft_depend(&draft, column->block),
            .offset = (uint64_t)((sample - batch->samples) * view_bytes(&column->rows)),
        };
    }
    draft.destination_holder_count = draft.dependency_count;
    TRY(cache_feed(&loader->cache, &sample->item, sample->stamp, &draft, &sample->cached, err));
    corelane_job *job;
    TRY(stages_submit(&draft, &loader->program.python, loader->pool, &job, err));
    corelane_job_release(sample->job);
    sample->job = job;
    sample->state = SAMPLE_PENDING;
    return CORELANE_OK;
}

static corelane_status submit_batch(corelane_loader *loader, corelane_batch *batch,
                                    corelane_error *err) {
    TRY(add_columns(loader, batch, err));
    for (size_t i = 0; i < batch->sample_count; i++) {
        struct pick pick;
        TRY(order_pick(&loader->order, (struct cursor){batch->epoch, batch->number}, i, &pick,
                       err));
        batch->samples[i].cached.avoids_memory = batch->is_lean;
        TRY(submit_sample(loader, batch, &batch->samples[i], pick, err));
        batch->bytes += batch->samples[i].cached.passing_bytes;
    }
    batch->lease.job_count = batch->column_count + batch->sample_count;
    batch->lease.jobs = zone_alloc(&batch->zone, batch->lease.job_count, sizeof(corelane_job *));
    return batch->lease.jobs ? CORELANE_OK : fail_memory(err);
}

static corelane_status admit(corelane_loader *loader, size_t sample_count, uint64_t bytes,
                             corelane_error *err) {
    struct prefetch *prefetch = &loader->prefetch;
    corelane_batch *batch;
    TRY(batch_create(sample_count, &batch, err));
    batch->epoch = prefetch->next.epoch;
    batch->number = prefetch->next.batch;
    batch->bytes = bytes;
    batch->is_lean = prefetch->is_next_lean;
    corelane_status status = submit_batch(loader, batch, err);
    if (status != CORELANE_OK) {
        batch_abandon(batch);
        return status;
    }
    *(prefetch->last ? &prefetch->last->next : &prefetch->first) = batch;
    prefetch->last = batch;
    prefetch->count++;
    prefetch->bytes += batch->bytes;
    prefetch->next.batch++;
    prefetch->probes_failed = 0;
    prefetch->is_next_lean = false;
    prefetch_offer(loader, batch);
    return CORELANE_OK;
}

/* What a sample costs while it waits. For small ones, that is mostly the records of their jobs: the
 * item, its references here and in the task, and the task's copy of the steps. */
static uint64_t sample_cost_bytes(const corelane_loader *loader) {
    const struct forecast *forecast = &loader->prefetch.forecast;
    const struct items *items = &loader->items;
    size_t ref_count = 2 * items->key_count + forecast->key_count;
    return forecast->sample_bytes + forecast->record_bytes + sizeof(struct sample) +
           ref_count * sizeof(struct ref) + 2 * items->records.size / (size_t)(items->count ?: 1) +
           loader->program.text.size;
}

static void abandon(corelane_loader *loader, corelane_batch *batch) {
    prefetch_take(loader, batch);
    batch_abandon(batch);
}

/* Goes back to the first batch that the pool has given up, and for now works no further ahead. */
static void drop_revoked(corelane_loader *loader) {
    struct prefetch *prefetch = &loader->prefetch;
    uint64_t revocations = loader->pool->revocations;
    if (revocations == prefetch->revocations_seen)
        return;
    prefetch->revocations_seen = revocations;
    corelane_batch **link = &prefetch->first;
    while (*link && !lease_is_revoked(loader->pool, &(*link)->lease))
        link = &(*link)->next;
    if (!*link)
        return;
    prefetch->next = (struct cursor){(*link)->epoch, (*link)->number};
    while (*link)
        abandon(loader, *link);
    prefetch->withheld_count = prefetch->max_count - (prefetch->count ?: 1);
}

corelane_status prefetch_fill(corelane_loader *loader, corelane_error *err) {
    struct prefetch *prefetch = &loader->prefetch;
    struct cursor *next = &prefetch->next;
    const struct order *order = &loader->order;
    uint64_t max_bytes = min_u64(prefetch->max_bytes, pool_budget_bytes(loader->pool));
    drop_revoked(loader);
    while (prefetch->count < prefetch->max_count - prefetch->withheld_count &&
           order_batch_count(order) > 0) {
        /* A batch that came early is forgotten once the place has passed it. */
        while (next->epoch == loader->place.epoch &&
               (next->batch < loader->place.batch || loader_was_early(loader, next->batch)))
            next->batch++;
        if (next->batch >= order_batch_count(order) && order->is_pushed)
            break;
        if (next->batch >= order_batch_count(order))
            *next = (struct cursor){next->epoch + 1, 0};
        corelane_status status = probe(loader, err);
        if (status != CORELANE_OK)
            return status == CORELANE_AGAIN ? CORELANE_OK : status;
        size_t sample_count = order_batch_size(order, next->batch);
        uint64_t bytes = sample_count * sample_cost_bytes(loader);
        /* While the samples' size is not known, there is only enough work for the Python workers.
         */
        bool may_guess = (size_t)prefetch->count * sample_count < loader->python_count;
        if (prefetch->first &&
            ((!prefetch->forecast.keys && !may_guess) || prefetch->bytes + bytes > max_bytes))
            break;
        TRY(admit(loader, sample_count, bytes, err));
    }
    return CORELANE_OK;
}

/* ---- Giving way ---- */

bool prefetch_claim(corelane_loader *loader, corelane_batch *batch) {
    return lease_claim(loader->pool, &batch->lease);
}

void prefetch_offer(corelane_loader *loader, corelane_batch *batch) {
    for (size_t i = 0; i < batch->column_count; i++)
        batch->lease.jobs[i] = batch->columns[i].block;
    for (size_t i = 0; i < batch->sample_count; i++)
        batch->lease.jobs[batch->column_count + i] = batch->samples[i].job;
    lease_offer(loader->pool, &batch->lease);
}

/* Columns may have been forecast too large, and the entries that its samples wait to read cannot be
 * taken back. */
bool prefetch_retry_lean(corelane_loader *loader, const corelane_batch *batch) {
    struct prefetch *prefetch = &loader->prefetch;
    if (batch->is_lean ||
        (prefetch->count == 1 && batch->column_count == 0 && loader->cache.kind == CACHE_NONE))
        return false;
    prefetch_restart(loader);
    prefetch->withheld_count = prefetch->max_count - 1;
    prefetch->is_next_lean = true;
    return true;
}

/* ---- Settling ---- */

/* As opposed to the pool's, which would fail any item in its place. */
static bool is_fault_of_item(const struct sample *sample, corelane_status status) {
    if (status == CORELANE_NO_MEMORY)
        return job_can_never_fit(sample->job);
    return status == CORELANE_INVALID || status == CORELANE_IO || status == CORELANE_FORMAT ||
           status == CORELANE_DATA || status == CORELANE_TIMEOUT || status == CORELANE_CRASHED;
}

static void name_item(const struct item *item, corelane_error *err) {
    /* That a cache splits an item's work into two jobs is no concern of the caller's. */
    static const char relayed[] = "an input failed: ";
    const char *cause = err->message + strlen(relayed);
    if (strncmp(err->message, relayed, strlen(relayed)) == 0)
        memmove(err->message, cause, strlen(cause) + 1);
    const char *path = item_path(item, NULL);
    for (size_t i = 0; path && i < item->count; i++)
        if (item->values[i].path_count > 0 && strstr(err->message, item->values[i].paths[0]))
            path = NULL;
    if (path)
        error_prefix(err, "item %" PRId64 " (%s)", item->index, path);
    else
        error_prefix(err, "item %" PRId64, item->index);
}

static corelane_status skip(corelane_batch *batch, struct sample *sample, corelane_error *err) {
    struct failure *failure = zone_alloc(&batch->zone, 1, sizeof *failure),
                   **end = &batch->failures;
    if (!failure ||
        !(failure->message = zone_text(&batch->zone, err->message, strlen(err->message))))
        return fail_memory(err);
    failure->item = sample->item.index;
    while (*end)
        end = &(*end)->next;
    *end = failure;
    sample->state = SAMPLE_SKIPPED;
    return CORELANE_OK;
}

static bool needs_stand_in(const corelane_loader *loader, const corelane_batch *batch,
                           const struct sample *sample) {
    if (loader->order.drop_last)
        return true;
    for (size_t i = 0; i < batch->sample_count; i++)
        if (&batch->samples[i] != sample && batch->samples[i].state != SAMPLE_SKIPPED)
            return false;
    return true;
}

/* `err` holds the job's failure. Gives CORELANE_OK if the sample has been replaced or left out. */
static corelane_status handle_failure(corelane_loader *loader, corelane_batch *batch,
                                      struct sample *sample, bool *is_items_fault,
                                      corelane_error *err) {
    corelane_status status = err->status;
    struct pick same = sample->pick, stand_in;
    /* Its entry was taken back just before it was named, or there is no room to make one. */
    if (status == CORELANE_EMPTY ||
        (status == CORELANE_NO_MEMORY && sample->cached.source == FROM_NEW_ENTRY)) {
        sample->cached.avoids_memory = true;
        return submit_sample(loader, batch, sample, same, err);
    }
    if (!is_fault_of_item(sample, status))
        return status;
    if (sample->cached.source == FROM_FOLDER && !sample->was_rebuilt &&
        (status == CORELANE_IO || status == CORELANE_FORMAT || status == CORELANE_CRASHED)) {
        sample->was_rebuilt = true;
        folder_remove(&loader->cache.folder, sample->cached.hash);
        return submit_sample(loader, batch, sample, same, err);
    }
    name_item(&sample->item, err);
    bool is_needed = needs_stand_in(loader, batch, sample);
    if (!loader->skips_errors ||
        (is_needed &&
         !order_stand_in(&loader->order, (struct cursor){batch->epoch, batch->number},
                         (size_t)(sample - batch->samples), sample->stand_ins, &stand_in))) {
        writer_add(&loader->details, sample->job->details.data, sample->job->details.size);
        *is_items_fault = true;
        return status;
    }
    if (sample->stand_ins == 0)
        TRY(skip(batch, sample, err));
    if (!is_needed)
        return CORELANE_OK;
    sample->stand_ins++;
    return submit_sample(loader, batch, sample, stand_in, err);
}

/* Samples are settled in order, so what happens does not depend on which job ends first. */
corelane_status prefetch_settle(corelane_loader *loader, corelane_batch *batch,
                                corelane_job **awaited, bool *is_items_fault, corelane_error *err) {
    for (size_t i = 0; i < batch->sample_count; i++) {
        struct sample *sample = &batch->samples[i];
        while (sample->state == SAMPLE_PENDING) {
            corelane_status status = job_outcome(*awaited = sample->job, err);
            if (status == CORELANE_AGAIN)
                return status;
            if (status == CORELANE_OK)
                sample->state = SAMPLE_READY;
            else
                TRY(handle_failure(loader, batch, sample, is_items_fault, err));
        }
    }
    return batch_list_rows(batch, err);
}

/* ---- The list ---- */

void prefetch_take(corelane_loader *loader, corelane_batch *batch) {
    struct prefetch *prefetch = &loader->prefetch;
    corelane_batch *before = NULL, **link = &prefetch->first;
    for (; *link != batch; link = &before->next)
        before = *link;
    *link = batch->next;
    if (prefetch->last == batch)
        prefetch->last = before;
    prefetch->count--;
    prefetch->bytes -= batch->bytes;
    lease_end(loader->pool, &batch->lease);
    if (batch->row_count == 0)
        return;
    forecast_learn_batch(&prefetch->forecast, batch);
    prefetch->withheld_count -= prefetch->withheld_count > 0;
}

void prefetch_restart(corelane_loader *loader) {
    while (loader->prefetch.first)
        abandon(loader, loader->prefetch.first);
    loader->prefetch.next = loader->place;
}

void prefetch_follow(corelane_loader *loader) {
    corelane_batch **first = &loader->prefetch.first;
    while (*first && (*first)->epoch < loader->place.epoch)
        abandon(loader, *first);
    if (!*first || (*first)->epoch != loader->place.epoch ||
        (*first)->number != loader->place.batch)
        prefetch_restart(loader);
}

corelane_status prefetch_drop_stale(corelane_loader *loader, corelane_error *err) {
    for (const corelane_batch *batch = loader->prefetch.first;
         batch && batch->epoch == loader->place.epoch; batch = batch->next) {
        for (size_t i = 0; i < batch->sample_count; i++) {
            uint64_t stamp = 0;
            if (batch->samples[i].has_stamp)
                TRY(stamps_of_item(&loader->stamps, &batch->samples[i].item, &stamp, err));
            if (stamp != batch->samples[i].stamp) {
                prefetch_restart(loader);
                return CORELANE_OK;
            }
        }
    }
    return CORELANE_OK;
}

void prefetch_free(corelane_loader *loader) {
    prefetch_restart(loader);
    probes_abandon(&loader->prefetch);
    forecast_free(&loader->prefetch.forecast);
}
