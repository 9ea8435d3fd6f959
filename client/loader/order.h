/* Which items a rank gets in an epoch, and in what order. Pure arithmetic on the options. */
#pragma once

#include "corelane.h"
#include "proto/error.h"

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
};

/* An item, and the number that its random draws come from. That is the item's own index, except
 * when it comes for a second time in one epoch. */
struct pick {
    int64_t item;
    uint64_t draw;
};

corelane_status order_init(struct order *order, const corelane_loader_options *options,
                           corelane_error *err);
void order_free(struct order *order);

/* With both 0, they come from the launcher's variables. A failure changes nothing. */
corelane_status order_set_rank(struct order *order, int32_t rank, int32_t world_size,
                               corelane_error *err);

/* How many items and batches this rank gets. */
int64_t order_length(const struct order *order);
int64_t order_batch_count(const struct order *order);

/* What this rank gets at `position`, which is below order_length. */
corelane_status order_pick(struct order *order, uint64_t epoch, int64_t position, struct pick *pick,
                           corelane_error *err);

/* What stands in at `position` after `attempt` failures. Successive attempts give distinct items.
 */
struct pick order_stand_in(const struct order *order, uint64_t epoch, int64_t position,
                           int attempt);
