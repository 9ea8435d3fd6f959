/* A loader's insides. loader.c delivers, prefetch.c works ahead, forecast.c learns what samples
 * will be like, settle.c deals with those that failed, and state.c saves and restores. */
#pragma once

#include <pthread.h>

#include "client/loader/batch.h"
#include "client/loader/stamps.h"

#define MAX_PREFETCH_BATCHES 4096
#define MAX_EARLY_BATCHES 4096 /* delivered ahead of an earlier one */

/* What the last sample's outputs were like, and so the next ones' are expected to be. */
struct forecast {
    struct expected {
        char *key;
        corelane_view row;
        bool varies; /* differed within a batch, so it gets no column */
    } * keys;
    size_t key_count;
    int32_t patches;                     /* 0 unless a step cuts them */
    uint64_t sample_bytes, record_bytes; /* in the budget, and beside it */
};

struct prefetch {
    corelane_batch *first, *last; /* in the order of delivery */
    int32_t count, max_count;
    int32_t withheld_count; /* of `max_count` after a shortage; one returns with each batch */
    uint64_t bytes, max_bytes;
    uint64_t revocations_seen;
    bool is_next_lean;
    struct cursor next;
    struct forecast forecast;
    /* Plans of all steps and of the cacheable ones, which give the forecast and the cache's keys.
     */
    corelane_job *probes[2];
    int probes_failed;
};

struct corelane_loader {
    pthread_mutex_t lock; /* not held while waiting */
    pid_t process;
    corelane_pool *pool;
    uint32_t timeout_ms;
    bool is_unordered, skips_errors;
    int32_t given_prefetch_count; /* or 0 */
    uint32_t python_count;        /* of the workers that run its Python steps */
    struct writer details;        /* of the Python exception that the last call for a batch gave */

    struct items items;
    struct loader_program program;
    struct stamps stamps;
    struct order order;
    struct cache cache;
    struct tally tally;
    struct warned warned;
    struct prefetch prefetch;

    struct cursor place; /* of the first batch that has not been delivered */
    int64_t early[MAX_EARLY_BATCHES];
    size_t early_count;
    bool is_sealed;  /* no more items */
    bool is_started; /* a batch has been asked for since the place was last set */
    bool has_announced_rank, has_fingerprint;
    XXH128_hash_t fingerprint;
};

/* Takes the lock, or fails on NULL and in a fork's child. */
corelane_status loader_lock(corelane_loader *loader, corelane_error *err);

/* The next batch is then the one at `place`, with none delivered early. */
void loader_move(corelane_loader *loader, struct cursor place);

bool loader_was_early(const corelane_loader *loader, int64_t batch);

/* Gives `json` as text, and releases it. NULL means that memory ran out. */
corelane_status json_hand_over(json_t *json, char **text, corelane_error *err);

static inline corelane_status loader_get_item(const corelane_loader *loader, struct pick pick,
                                              msgpack_zone *zone, struct item *item,
                                              corelane_error *err) {
    TRY(items_get(pick.values ?: &loader->items, pick.values ? pick.record : pick.item, zone, item,
                  err));
    item->index = pick.item;
    return CORELANE_OK;
}

/* Learns the outputs from one item's headers, so that even the first batch is written in place and
 * fits the cache. Returns CORELANE_AGAIN until they are known, or several items have failed to
 * tell. */
corelane_status forecast_probe(corelane_loader *loader, corelane_error *err);
void forecast_learn_batch(struct forecast *forecast, const corelane_batch *batch);
void forecast_end(struct prefetch *prefetch);

corelane_status prefetch_submit_sample(corelane_loader *loader, corelane_batch *batch,
                                       struct sample *sample, struct pick pick,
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

/* Looks at a claimed batch's jobs, and replaces those that call for it. Returns CORELANE_AGAIN with
 * a job to wait for, CORELANE_OK when it is ready, or its first failure. `is_items_fault` then says
 * that the batch counts as delivered. */
corelane_status prefetch_settle(corelane_loader *loader, corelane_batch *batch,
                                corelane_job **awaited, bool *is_items_fault, corelane_error *err);

/* Takes a batch off the list. One that is ready improves the forecast. */
void prefetch_take(corelane_loader *loader, corelane_batch *batch);

/* Abandons the batches of epochs before the loader's, or all if the rest do not start at its place.
 */
void prefetch_follow(corelane_loader *loader);
void prefetch_restart(corelane_loader *loader);

/* Restarts if a file of this epoch has changed since its batch was submitted in an earlier one. */
corelane_status prefetch_drop_stale(corelane_loader *loader, corelane_error *err);

void prefetch_free(corelane_loader *loader);
