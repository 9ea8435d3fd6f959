#include "client/loader/order.h"

#include <Random123/philox.h>
#include <stdlib.h>

#include "proto/rank.h"
#include "proto/view.h"

#define MAX_BATCH_SIZE 65536

/* The second word of the generator's key. Random steps use 0. */
enum { STREAM_SHUFFLE = 1, STREAM_STAND_IN = 2 };

corelane_status order_set_rank(struct order *order, int32_t rank, int32_t world_size,
                               corelane_error *err) {
    struct rank known = {.world = {rank, world_size}};
    TRY(ordinal_check(known.world, "rank", err));
    struct launcher_report found = rank_find(known);
    TRY(ordinal_check(found.rank.world, "rank", err));
    order->rank = found.rank.world.index;
    order->world_size = found.rank.world.count;
    order->doubt = found.doubt;
    return CORELANE_OK;
}

corelane_status order_init(struct order *order, const corelane_loader_options *options,
                           corelane_error *err) {
    *order = (struct order){
        .seed = options->seed,
        .batch_size = options->batch_size ? options->batch_size : 1,
        .sharding = options->sharding,
        .shuffle = options->shuffle,
        .drop_last = options->drop_last,
    };
    if (order->batch_size < 1 || order->batch_size > MAX_BATCH_SIZE)
        return fail(err, CORELANE_INVALID, "batch_size must be from 1 to %d, not %d",
                    MAX_BATCH_SIZE, order->batch_size);
    if ((unsigned)order->sharding > CORELANE_SHARD_EXACT)
        return fail(err, CORELANE_INVALID, "%d is not a way of sharding", (int)order->sharding);
    return order_set_rank(order, options->rank, options->world_size, err);
}

void order_free(struct order *order) {
    free(order->shuffled);
}

int64_t order_length(const struct order *order) {
    int64_t each = order->item_count / order->world_size;
    int64_t left = order->item_count % order->world_size;
    switch (order->sharding) {
    case CORELANE_SHARD_PAD:
        return each + (left > 0);
    case CORELANE_SHARD_EXACT:
        return each + (order->rank < left);
    case CORELANE_SHARD_DROP:
        break;
    }
    return each;
}

int64_t order_batch_count(const struct order *order) {
    return (order_length(order) + (order->drop_last ? 0 : order->batch_size - 1)) /
           order->batch_size;
}

static int64_t draw_below(const struct order *order, int stream, uint64_t epoch, int64_t place,
                          int64_t count) {
    philox4x64_ctr_t counter = {{(uint64_t)place, epoch}};
    philox4x64_key_t key = {{order->seed, (uint64_t)stream}};
    philox4x64_ctr_t bits = philox4x64(counter, key);
    return (int64_t)((unsigned __int128)bits.v[0] * (uint64_t)count >> 64);
}

static corelane_status shuffle(struct order *order, uint64_t epoch, corelane_error *err) {
    if (order->shuffled && order->shuffled_epoch == epoch && order->shuffled_seed == order->seed)
        return CORELANE_OK;
    if (!order->shuffled && !(order->shuffled = calloc((size_t)order->item_count, sizeof(int64_t))))
        return fail_memory(err);
    for (int64_t i = 0; i < order->item_count; i++) {
        int64_t other = draw_below(order, STREAM_SHUFFLE, epoch, i, i + 1);
        order->shuffled[i] = order->shuffled[other];
        order->shuffled[other] = i;
    }
    order->shuffled_epoch = epoch;
    order->shuffled_seed = order->seed;
    return CORELANE_OK;
}

/* The ranks take turns, as they do with PyTorch's DistributedSampler. */
static int64_t place_in_epoch(const struct order *order, int64_t position) {
    return position * order->world_size + order->rank;
}

static struct pick pick_in_round(const struct order *order, int64_t item, int64_t round) {
    return (struct pick){item, (uint64_t)item + (uint64_t)order->item_count * (uint64_t)round};
}

corelane_status order_pick(struct order *order, uint64_t epoch, int64_t position, struct pick *pick,
                           corelane_error *err) {
    int64_t place = place_in_epoch(order, position), item = place % order->item_count;
    if (order->shuffle) {
        TRY(shuffle(order, epoch, err));
        item = order->shuffled[item];
    }
    *pick = pick_in_round(order, item, place / order->item_count);
    return CORELANE_OK;
}

struct pick order_stand_in(const struct order *order, uint64_t epoch, int64_t position,
                           int attempt) {
    int64_t place = place_in_epoch(order, position);
    int64_t first = draw_below(order, STREAM_STAND_IN, epoch, place, order->item_count);
    return pick_in_round(order, (first + attempt) % order->item_count, order->world_size + place);
}
