#include "client/loader/order.h"

#include <Random123/philox.h>
#include <stdlib.h>

#include "proto/view.h"

#define MAX_BATCH_SIZE 65536

/* The second word of the generator's key. Random steps use 0. */
enum { STREAM_SHUFFLE = 1, STREAM_STAND_IN = 2 };

/* -1 unless the variable holds a whole number. */
static int32_t number_from_environment(const char *name) {
    const char *text = getenv(name);
    char *end = NULL;
    long long number = text ? strtoll(text, &end, 10) : -1;
    return end == text || *end || number < 0 || number > INT32_MAX ? -1 : (int32_t)number;
}

static void ask_launcher(struct order *order) {
    /* The innermost launcher comes first. A batch script has SLURM_NTASKS without being one of the
     * tasks, so only the variable that srun sets counts. */
    static const char *const variables[][2] = {
        {"RANK", "WORLD_SIZE"},
        {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
        {"PMI_RANK", "PMI_SIZE"},
        {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
    };
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        order->rank = number_from_environment(variables[i][0]);
        order->world_size = number_from_environment(variables[i][1]);
        if (order->rank >= 0 && order->world_size > 0)
            return;
    }
    order->rank = 0;
    order->world_size = 1;
}

corelane_status order_init(struct order *order, const corelane_loader_options *options,
                           corelane_error *err) {
    *order = (struct order){
        .seed = options->seed,
        .batch_size = options->batch_size ? options->batch_size : 1,
        .rank = options->rank,
        .world_size = options->world_size,
        .sharding = options->sharding,
        .shuffle = options->shuffle,
        .drop_last = options->drop_last,
    };
    if (order->batch_size < 1 || order->batch_size > MAX_BATCH_SIZE)
        return fail(err, CORELANE_INVALID, "batch_size must be from 1 to %d, not %d",
                    MAX_BATCH_SIZE, order->batch_size);
    if ((unsigned)order->sharding > CORELANE_SHARD_EXACT)
        return fail(err, CORELANE_INVALID, "%d is not a way of sharding", (int)order->sharding);
    if (order->rank == 0 && order->world_size == 0)
        ask_launcher(order);
    if (order->rank < 0 || order->rank >= order->world_size)
        return fail(err, CORELANE_INVALID, "there is no rank %d in a world of size %d", order->rank,
                    order->world_size);
    return CORELANE_OK;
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
