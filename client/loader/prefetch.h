/* The batches that a loader works on ahead of its caller. */
#pragma once

#include "client/loader/forecast.h"

#define MAX_PREFETCH_BATCHES 4096

struct prefetch {
    corelane_batch *first, *last; /* in the order of delivery */
    int32_t count, max_count;
    int32_t withheld_count; /* of `max_count` after a shortage; one returns with each batch */
    uint64_t bytes, max_bytes;
    uint64_t revocations_seen;
    bool is_next_lean;
    struct batch_id next; /* to be submitted */
    struct forecast forecast;
};

/* Submits the job of one of the batch's samples, in place of any that it had. */
corelane_status prefetch_submit_sample(corelane_loader *loader, corelane_batch *batch,
                                       struct batch_sample *sample, struct pick pick,
                                       corelane_error *err);

/* Submits batches, in the order of delivery, until a limit is reached. */
corelane_status prefetch_fill(corelane_loader *loader, corelane_error *err);

/* The pool may take a batch's memory back until it is claimed, and once it is offered again. False
 * if that has happened: the next fill then submits it anew. */
bool prefetch_claim(corelane_loader *loader, corelane_batch *batch);
void prefetch_offer(corelane_loader *loader, corelane_batch *batch);

/* For a batch that found no memory: starts again, with that batch alone and lean. False if that
 * would be no different. */
bool prefetch_retry_lean(corelane_loader *loader, const corelane_batch *batch);

/* Takes a batch off the list. One that is ready improves the forecast. */
void prefetch_take(corelane_loader *loader, corelane_batch *batch);

/* Abandons the batches of earlier epochs, and the rest too unless they start at the position. */
void prefetch_follow(corelane_loader *loader);

/* Abandons all batches. The next fill starts at the position. */
void prefetch_restart(corelane_loader *loader);

/* Restarts if a file of this epoch has changed since its batch was submitted in an earlier one. */
corelane_status prefetch_drop_stale(corelane_loader *loader, corelane_error *err);

void prefetch_free(corelane_loader *loader);
