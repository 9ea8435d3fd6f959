#include "client/loader/prefetch.h"

#include "client/loader/loader.h"
#include "proto/view.h"

#define COLUMN_MIN_ROW_BYTES 256 /* smaller rows come back in the workers' replies */

/* ---- Submitting ---- */

static corelane_status add_columns(corelane_loader *loader, corelane_batch *batch,
                                   corelane_error *err) {
    const struct forecast *forecast = &loader->prefetch.forecast;
    /* A lone row is a batch as it is. One that cannot fit must fail as its item, not as a column.
     */
    if (!forecast->keys || batch->is_lean || (batch->sample_count == 1 && forecast->patches <= 1) ||
        batch->bytes > loader->pool->budget_bytes)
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

corelane_status prefetch_submit_sample(corelane_loader *loader, corelane_batch *batch,
                                       struct batch_sample *sample, struct pick pick,
                                       corelane_error *err) {
    TRY(loader_get_item(loader, pick, &batch->zone, &sample->item, err));
    sample->pick = pick;
    sample->has_stamp = loader->cache.kind != CACHE_NONE || batch->epoch != loader->position.epoch;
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
        TRY(order_pick(&loader->order, (struct batch_id){batch->epoch, batch->number}, i, &pick,
                       err));
        batch->samples[i].cached.avoids_memory = batch->is_lean;
        TRY(prefetch_submit_sample(loader, batch, &batch->samples[i], pick, err));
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
    prefetch->forecast.probes_failed = 0;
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
    return forecast->sample_bytes + forecast->record_bytes + sizeof(struct batch_sample) +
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
    prefetch->next = (struct batch_id){(*link)->epoch, (*link)->number};
    while (*link)
        abandon(loader, *link);
    prefetch->withheld_count = prefetch->max_count - (prefetch->count ?: 1);
}

corelane_status prefetch_fill(corelane_loader *loader, corelane_error *err) {
    struct prefetch *prefetch = &loader->prefetch;
    struct batch_id *next = &prefetch->next;
    const struct order *order = &loader->order;
    uint64_t max_bytes = min_u64(prefetch->max_bytes, loader->pool->budget_bytes);
    drop_revoked(loader);
    while (prefetch->count < prefetch->max_count - prefetch->withheld_count &&
           order_batch_count(order) > 0) {
        while (next->epoch == loader->position.epoch &&
               position_is_delivered(&loader->position, next->batch))
            next->batch++;
        if (next->batch >= order_batch_count(order) && order->is_pushed)
            break;
        if (next->batch >= order_batch_count(order))
            *next = (struct batch_id){next->epoch + 1, 0};
        corelane_status status = forecast_probe(loader, err);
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
    loader->prefetch.next = (struct batch_id){loader->position.epoch, loader->position.batch};
}

void prefetch_follow(corelane_loader *loader) {
    corelane_batch **first = &loader->prefetch.first;
    while (*first && (*first)->epoch < loader->position.epoch)
        abandon(loader, *first);
    if (!*first || (*first)->epoch != loader->position.epoch ||
        (*first)->number != loader->position.batch)
        prefetch_restart(loader);
}

corelane_status prefetch_drop_stale(corelane_loader *loader, corelane_error *err) {
    for (const corelane_batch *batch = loader->prefetch.first;
         batch && batch->epoch == loader->position.epoch; batch = batch->next) {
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
    forecast_free(&loader->prefetch.forecast);
}
