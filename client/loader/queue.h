/* The batches that a caller has pushed in this epoch, until they are delivered. */
#pragma once

#include "client/loader/items.h"

#define MAX_STAND_INS 32

/* An item, and the number that its random draws come from. */
struct pick {
    int64_t item;
    uint64_t draw;
    const struct items *values; /* of a pushed batch, or NULL for the loader's item */
    int64_t record;             /* its place in `values` */
};

/* The last appended items that were pushed. Only these may stand in for one that fails, since any
 * other may belong to another rank, or to the validation set. */
struct recent_items {
    int64_t items[MAX_STAND_INS];
    uint64_t count; /* of all so far */
};

struct pushed_batch {
    struct pushed_batch *next;
    int64_t number;
    struct items values;
    struct recent_items recent; /* up to this batch's last */
    size_t pick_count;
    struct pick picks[]; /* with the place in this rank's epoch as the draw */
};

/* Starts as zero. */
struct push_queue {
    struct pushed_batch *first, *last;
    int64_t waiting_count;
    int64_t batch_count, pick_count; /* pushed in this epoch */
    struct recent_items recent;
    bool has_ended;
};

/* A failure changes nothing. `item_count` is the number of appended items. */
corelane_status queue_push(struct push_queue *queue, corelane_pool *pool, int64_t item_count,
                           const corelane_pick *picks, size_t count, corelane_error *err);

/* The batch of that number, which must be waiting. */
const struct pushed_batch *queue_find(const struct push_queue *queue, int64_t number);

/* Forgets one batch, if it is waiting. */
void queue_drop(struct push_queue *queue, int64_t number);

/* Forgets the whole epoch. */
void queue_clear(struct push_queue *queue);
