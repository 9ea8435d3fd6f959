#include "client/loader/queue.h"

#include <stdlib.h>

#define MAX_WAITING_BATCHES (1 << 20)

static void pushed_batch_free(struct pushed_batch *batch) {
    items_free(&batch->values);
    free(batch);
}

static corelane_status add_pick(struct pushed_batch *batch, corelane_pool *pool, int64_t item_count,
                                const corelane_pick *given, struct pick *pick,
                                corelane_error *err) {
    pick->item = given->item;
    if (given->values) {
        pick->values = &batch->values;
        pick->record = batch->values.count;
        return items_append(&batch->values, pool, given->item, given->values, given->key_count,
                            err);
    }
    if (given->item < 0 || given->item >= item_count)
        return fail(err, CORELANE_INVALID, "there is no item %" PRId64 " among %" PRId64,
                    given->item, item_count);
    batch->recent.items[batch->recent.count++ % MAX_STAND_INS] = given->item;
    return CORELANE_OK;
}

corelane_status queue_push(struct push_queue *queue, corelane_pool *pool, int64_t item_count,
                           const corelane_pick *picks, size_t count, corelane_error *err) {
    if (queue->waiting_count == MAX_WAITING_BATCHES)
        return fail(err, CORELANE_BUSY, "%d pushed batches are waiting already",
                    MAX_WAITING_BATCHES);
    struct pushed_batch *batch = calloc(1, sizeof *batch + count * sizeof *batch->picks);
    if (!batch)
        return fail_memory(err);
    batch->recent = queue->recent;
    batch->values.is_passing = true;
    for (size_t i = 0; i < count; i++) {
        batch->picks[i].draw = (uint64_t)queue->pick_count + i;
        corelane_status status =
            add_pick(batch, pool, item_count, &picks[i], &batch->picks[i], err);
        if (status != CORELANE_OK) {
            pushed_batch_free(batch);
            return status;
        }
    }
    batch->pick_count = count;
    batch->number = queue->batch_count++;
    queue->pick_count += (int64_t)count;
    queue->recent = batch->recent;
    queue->waiting_count++;
    *(queue->last ? &queue->last->next : &queue->first) = batch;
    queue->last = batch;
    return CORELANE_OK;
}

const struct pushed_batch *queue_find(const struct push_queue *queue, int64_t number) {
    const struct pushed_batch *batch = queue->first;
    while (batch && batch->number != number)
        batch = batch->next;
    CHECK(batch);
    return batch;
}

void queue_drop(struct push_queue *queue, int64_t number) {
    struct pushed_batch *before = NULL, **link = &queue->first;
    for (; *link && (*link)->number != number; link = &before->next)
        before = *link;
    struct pushed_batch *batch = *link;
    if (!batch)
        return;
    *link = batch->next;
    if (queue->last == batch)
        queue->last = before;
    queue->waiting_count--;
    pushed_batch_free(batch);
}

void queue_clear(struct push_queue *queue) {
    for (struct pushed_batch *batch = queue->first, *next; batch; batch = next) {
        next = batch->next;
        pushed_batch_free(batch);
    }
    *queue = (struct push_queue){0};
}
