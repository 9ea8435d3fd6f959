/* The inside of a loader. From the top: deliver.c and state.c serve the caller; loader.c keeps the
 * items and the position; settle.c deals with samples that failed; prefetch.c works ahead; and
 * forecast.c learns what samples will be like. Each calls only those after it. */
#pragma once

#include <pthread.h>

#include "client/loader/position.h"
#include "client/loader/prefetch.h"
#include "client/loader/stamps.h"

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

    struct loader_position position;
    bool is_sealed;  /* no more items */
    bool is_started; /* a batch has been asked for since the position was last set */
    bool has_announced_rank, has_fingerprint;
    XXH128_hash_t fingerprint;
};

/* Takes the lock, or fails on NULL and in a fork's child. */
corelane_status loader_lock(corelane_loader *loader, corelane_error *err);

/* Sets the position, with no batch delivered early. */
void loader_move(corelane_loader *loader, struct batch_id next);

static inline corelane_status loader_get_item(const corelane_loader *loader, struct pick pick,
                                              msgpack_zone *zone, struct item *item,
                                              corelane_error *err) {
    TRY(items_get(pick.values ?: &loader->items, pick.values ? pick.record : pick.item, zone, item,
                  err));
    item->index = pick.item;
    return CORELANE_OK;
}
