#include "client/loader/order.h"

#include <Random123/philox.h>
#include <math.h>
#include <stdlib.h>

#include "proto/rank.h"
#include "proto/view.h"

#define MAX_EPOCH_LENGTH ((int64_t)1 << 48)

/* The second word of the generator's key. Random steps use 0. */
enum { STREAM_SHUFFLE = 1, STREAM_STAND_IN = 2, STREAM_WEIGHTS = 3 };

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

static corelane_status sum_weights(struct order *order, const corelane_loader_options *options,
                                   corelane_error *err) {
    if (options->epoch_length < 0 || options->epoch_length > MAX_EPOCH_LENGTH)
        return fail(err, CORELANE_INVALID, "epoch_length must be from 1 to 2^48, not %" PRId64,
                    options->epoch_length);
    if (!(order->weight_sums = calloc(options->weight_count ?: 1, sizeof(double))))
        return fail_memory(err);
    double sum = 0;
    for (size_t i = 0; i < options->weight_count; i++) {
        if (!(options->weights[i] >= 0) || isinf(options->weights[i]))
            return fail(err, CORELANE_INVALID,
                        "weight %zu must be finite and not negative, but is %g", i,
                        options->weights[i]);
        order->weight_sums[i] = sum += options->weights[i];
    }
    if (!isnormal(sum))
        return fail(err, CORELANE_INVALID, "the weights add up to %g", sum);
    order->weight_count = (int64_t)options->weight_count;
    order->epoch_length = options->epoch_length ?: order->weight_count;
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
        .is_pushed = options->pushed,
    };
    if (order->batch_size < 1 || order->batch_size > MAX_BATCH_SIZE)
        return fail(err, CORELANE_INVALID, "batch_size must be from 1 to %d, not %d",
                    MAX_BATCH_SIZE, order->batch_size);
    if ((unsigned)order->sharding > CORELANE_SHARD_EXACT)
        return fail(err, CORELANE_INVALID, "%d is not a way of sharding", (int)order->sharding);
    if (options->shuffle + options->pushed + (options->weights != NULL) > 1)
        return fail(err, CORELANE_INVALID,
                    "the order comes from only one of shuffle, weights and the caller");
    if (options->weights)
        TRY(sum_weights(order, options, err));
    else if (options->epoch_length != 0)
        return fail(err, CORELANE_INVALID, "epoch_length needs weights");
    return order_set_rank(order, options->rank, options->world_size, err);
}

void order_free(struct order *order) {
    free(order->shuffled);
    free(order->weight_sums);
    queue_clear(&order->queue);
}

corelane_status order_check(const struct order *order, corelane_error *err) {
    if (order->weight_sums && order->weight_count != order->item_count)
        return fail(err, CORELANE_INVALID, "there are %" PRId64 " weights for %" PRId64 " items",
                    order->weight_count, order->item_count);
    return CORELANE_OK;
}

int64_t order_length(const struct order *order) {
    if (order->is_pushed)
        return order->queue.pick_count;
    int64_t length = order->weight_sums ? order->epoch_length : order->item_count;
    int64_t each = length / order->world_size, left = length % order->world_size;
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
    if (order->is_pushed)
        return order->queue.batch_count;
    return (order_length(order) + (order->drop_last ? 0 : order->batch_size - 1)) /
           order->batch_size;
}

size_t order_batch_size(const struct order *order, int64_t batch) {
    if (order->is_pushed)
        return queue_find(&order->queue, batch)->pick_count;
    return (size_t)min_i64(order_length(order) - batch * order->batch_size, order->batch_size);
}

static philox4x64_ctr_t draw_bits(const struct order *order, int stream, uint64_t epoch,
                                  int64_t place, int attempt) {
    philox4x64_ctr_t counter = {{(uint64_t)place, epoch, (uint64_t)attempt}};
    philox4x64_key_t key = {{order->seed, (uint64_t)stream}};
    return philox4x64(counter, key);
}

static int64_t draw_below(const struct order *order, int stream, uint64_t epoch, int64_t place,
                          int64_t count) {
    uint64_t bits = draw_bits(order, stream, epoch, place, 0).v[0];
    return (int64_t)((unsigned __int128)bits * (uint64_t)count >> 64);
}

/* The first item whose sum reaches a point in (0, total], which is never one of weight 0. */
static int64_t draw_by_weight(const struct order *order, uint64_t epoch, int64_t place,
                              int attempt) {
    uint64_t bits = draw_bits(order, STREAM_WEIGHTS, epoch, place, attempt).v[0];
    double share = (double)((bits >> 12) + 1) * 0x1p-52;
    double point = share * order->weight_sums[order->weight_count - 1];
    int64_t low = 0, high = order->weight_count - 1;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (order->weight_sums[middle] < point)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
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

/* An item's draws come from its own index, except when it may come again in one epoch. */
static struct pick pick_in_round(const struct order *order, int64_t item, int64_t round) {
    return (struct pick){item, (uint64_t)item + (uint64_t)order->item_count * (uint64_t)round};
}

static struct pick pushed_pick(const struct order *order, int64_t number, size_t sample) {
    const struct pushed_batch *batch = queue_find(&order->queue, number);
    struct pick pick = batch->picks[sample % batch->pick_count];
    pick.draw = (uint64_t)place_in_epoch(order, (int64_t)pick.draw);
    return pick;
}

corelane_status order_pick(struct order *order, struct batch_id batch, size_t sample,
                           struct pick *pick, corelane_error *err) {
    if (order->is_pushed) {
        *pick = pushed_pick(order, batch.batch, sample);
        return CORELANE_OK;
    }
    int64_t position = (batch.batch * order->batch_size + (int64_t)sample) % order_length(order);
    int64_t place = place_in_epoch(order, position), item = place % order->item_count;
    if (order->weight_sums) {
        *pick = (struct pick){draw_by_weight(order, batch.epoch, place, 0), (uint64_t)place};
        return CORELANE_OK;
    }
    if (order->shuffle) {
        TRY(shuffle(order, batch.epoch, err));
        item = order->shuffled[item];
    }
    *pick = pick_in_round(order, item, place / order->item_count);
    return CORELANE_OK;
}

/* A stand-in takes over the draws of the place that it fills, unless draws go by items. */
bool order_stand_in(const struct order *order, struct batch_id batch, size_t sample, int attempt,
                    struct pick *pick) {
    if (attempt >= MAX_STAND_INS)
        return false;
    if (order->is_pushed) {
        const struct recent_items *recent = &queue_find(&order->queue, batch.batch)->recent;
        int64_t count = (int64_t)min_u64(recent->count, MAX_STAND_INS);
        uint64_t draw = pushed_pick(order, batch.batch, sample).draw;
        if (attempt >= count)
            return false;
        int64_t first = draw_below(order, STREAM_STAND_IN, batch.epoch, (int64_t)draw, count);
        *pick = (struct pick){recent->items[(first + attempt) % count], draw};
        return true;
    }
    int64_t place = place_in_epoch(order, batch.batch * order->batch_size + (int64_t)sample);
    if (order->weight_sums) {
        *pick =
            (struct pick){draw_by_weight(order, batch.epoch, place, attempt + 1), (uint64_t)place};
        return true;
    }
    int64_t first = draw_below(order, STREAM_STAND_IN, batch.epoch, place, order->item_count);
    *pick = pick_in_round(order, (first + attempt) % order->item_count, order->world_size + place);
    return attempt < order->item_count;
}
