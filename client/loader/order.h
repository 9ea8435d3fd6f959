/* Which items a rank gets in an epoch, and in what order: by arithmetic on the options, or as the
 * caller pushes them. */
#pragma once

#include "client/loader/queue.h"

#define MAX_BATCH_SIZE 65536

struct order {
    int64_t item_count;
    uint64_t seed;
    int32_t batch_size, rank, world_size;
    corelane_sharding sharding;
    bool shuffle, drop_last;
    const char *doubt; /* why the launcher's rank may not be what the user means, or NULL */

    /* The last permutation that was asked for. */
    int64_t *shuffled;
    uint64_t shuffled_epoch, shuffled_seed;

    double *weight_sums; /* of the items up to and including each, or NULL */
    int64_t weight_count, epoch_length;

    bool is_pushed;
    struct push_queue queue;
};

/* A batch of an epoch. */
struct batch_id {
    uint64_t epoch;
    int64_t batch;
};

corelane_status order_init(struct order *order, const corelane_loader_options *options,
                           corelane_error *err);
void order_free(struct order *order);

/* With both 0, they come from the launcher's variables. A failure changes nothing. */
corelane_status order_set_rank(struct order *order, int32_t rank, int32_t world_size,
                               corelane_error *err);

/* Whether the order suits the items, once they are all there. */
corelane_status order_check(const struct order *order, corelane_error *err);

/* How many items and batches this rank gets, or has been pushed so far. */
int64_t order_length(const struct order *order);
int64_t order_batch_count(const struct order *order);
size_t order_batch_size(const struct order *order, int64_t batch);

/* What this rank gets as that sample of a batch. Past the batch's last, it is some other sample. */
corelane_status order_pick(struct order *order, struct batch_id batch, size_t sample,
                           struct pick *pick, corelane_error *err);

/* What stands in for a sample after `attempt` failures. False when there is nothing more to try. */
bool order_stand_in(const struct order *order, struct batch_id batch, size_t sample, int attempt,
                    struct pick *pick);
