/* Waiting for a loader's next batch, and handing it over. */
#include <stdio.h>

#include "client/loader/loader.h"
#include "client/loader/settle.h"
#include "client/receive.h"
#include "client/wait.h"
#include "proto/clock.h"

#define MAX_AWAITED 64 /* the batches that an unordered loader chooses among */

struct awaited {
    corelane_job *jobs[MAX_AWAITED + PROBE_COUNT];
    size_t count;
};

static void count_batch(corelane_loader *loader, const corelane_batch *batch) {
    for (size_t i = 0; i < batch->sample_count; i++) {
        if (batch->samples[i].state != SAMPLE_READY)
            continue;
        loader->tally.items++;
        tally_add_job(&loader->tally, batch->samples[i].job);
        warned_show_new(&loader->warned, batch->samples[i].job);
        cache_count(&loader->cache, &batch->samples[i].cached);
    }
    for (const struct skipped_item *skipped = batch->skipped; skipped; skipped = skipped->next)
        tally_skip(&loader->tally, skipped->item, skipped->message);
}

/* Gives CORELANE_AGAIN with the jobs whose end could change that, or with none to be called again.
 */
static corelane_status try_batches(corelane_loader *loader, corelane_batch **ready,
                                   struct awaited *awaited, corelane_error *err) {
    bool has_choice = loader->is_unordered && loader->position.early_count < MAX_EARLY_BATCHES;
    for (corelane_batch *batch = loader->prefetch.first;
         batch && batch->epoch == loader->position.epoch &&
         awaited->count < (has_choice ? MAX_AWAITED : 1);
         batch = batch->next) {
        if (!prefetch_claim(loader, batch))
            break;
        bool is_item_at_fault = false;
        corelane_status status =
            settle_batch(loader, batch, &awaited->jobs[awaited->count], &is_item_at_fault, err);
        if (status == CORELANE_AGAIN) {
            if (awaited->count++ > 0)
                prefetch_offer(loader, batch);
            continue;
        }
        if (status != CORELANE_OK && !is_item_at_fault) {
            awaited->count = 0;
            if (status == CORELANE_NO_MEMORY && prefetch_retry_lean(loader, batch))
                return CORELANE_AGAIN;
            prefetch_restart(loader);
            return status;
        }
        queue_drop(&loader->order.queue, batch->number);
        position_mark_delivered(&loader->position, batch->number);
        prefetch_take(loader, batch);
        if (status == CORELANE_OK)
            count_batch(loader, *ready = batch);
        else
            batch_abandon(batch);
        /* Whatever goes wrong with later batches comes up again when they are next. */
        prefetch_fill(loader, NULL);
        return status;
    }
    for (size_t i = 0; i < PROBE_COUNT; i++) {
        corelane_job *probe = loader->prefetch.forecast.probes[i];
        if (probe && job_outcome(probe, NULL) == CORELANE_AGAIN)
            awaited->jobs[awaited->count++] = probe;
    }
    return CORELANE_AGAIN;
}

/* It waits for the first batch, since the program may yet confirm the rank. */
static void announce_doubtful_rank(corelane_loader *loader) {
    const struct order *order = &loader->order;
    if (!order->doubt || order->is_pushed || loader->has_announced_rank)
        return;
    char text[CORELANE_MESSAGE_BYTES];
    snprintf(
        text, sizeof text,
        "this loader is rank %d of %d, and gets %" PRId64 " of the %" PRId64
        " items; %s. Give it rank and world_size to confirm that, or world_size=1 for all items",
        order->rank, order->world_size, order_length(order), order->item_count, order->doubt);
    pool_warn(loader->pool, text);
    loader->has_announced_rank = true;
}

static corelane_status try_next(corelane_loader *loader, corelane_batch **ready,
                                struct awaited *awaited, corelane_error *err) {
    const struct push_queue *queue = &loader->order.queue;
    TRY(order_check(&loader->order, err));
    if (loader->order.is_pushed && !queue->first && !queue->has_ended)
        return fail(err, CORELANE_INVALID, "push a batch, or the epoch's end, before the next");
    loader->is_sealed = true;
    writer_clear(&loader->details);
    announce_doubtful_rank(loader);
    tally_ask(&loader->tally);
    cache_advance(&loader->cache);
    if (loader->position.batch >= order_batch_count(&loader->order)) {
        loader_move(loader, (struct batch_id){loader->position.epoch + 1, 0});
        return fail(err, CORELANE_EMPTY, "the epoch has ended");
    }
    stamps_begin_round(&loader->stamps);
    if (!loader->is_started)
        TRY(prefetch_drop_stale(loader, err));
    loader->is_started = true;
    TRY(prefetch_fill(loader, err));
    corelane_status status = try_batches(loader, ready, awaited, err);
    if (status != CORELANE_AGAIN)
        tally_deliver(&loader->tally, status == CORELANE_OK);
    return status;
}

static corelane_status wait_for_next(corelane_loader *loader, int timeout_ms,
                                     corelane_batch **batch, corelane_error *err) {
    uint64_t start_ns = clock_now_ns();
    struct awaited awaited = {0};
    TRY(loader_lock(loader, err));
    corelane_status status = CORELANE_AGAIN;
    while (status == CORELANE_AGAIN) {
        for (size_t i = 0; i < awaited.count; i++)
            job_hold(awaited.jobs[i]);
        pthread_mutex_unlock(&loader->lock);
        status = jobs_wait(loader->pool, awaited.jobs, awaited.count,
                           wait_left_ms(start_ns, timeout_ms), err);
        for (; awaited.count > 0; awaited.count--)
            corelane_job_release(awaited.jobs[awaited.count - 1]);
        TRY(status);
        pthread_mutex_lock(&loader->lock);
        status = try_next(loader, batch, &awaited, err);
    }
    pthread_mutex_unlock(&loader->lock);
    jobs_poll(loader->pool); /* sends what was just submitted */
    return status;
}

corelane_status corelane_loader_next(corelane_loader *loader, int timeout_ms,
                                     corelane_batch **batch, corelane_error *err) {
    if (!batch)
        return fail(err, CORELANE_INVALID, "the place for the batch is NULL");
    *batch = NULL;
    /* Failures that the loader deals with must not reach the caller's error. */
    corelane_error cause;
    corelane_status status = wait_for_next(loader, timeout_ms, batch, &cause);
    if (status != CORELANE_OK && err)
        *err = cause;
    return status;
}
