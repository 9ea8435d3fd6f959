/* Closing a pool, whose finished tensors stay readable. */
#include <stdlib.h>

#include "client/job.h"
#include "client/receive.h"

static void list_block(struct table_entry *entry, void *blocks) {
    const corelane_job *job = (const corelane_job *)entry;
    if (job->block_data)
        writer_add(blocks, &job->block, sizeof job->block);
}

static int compare_blocks(const void *left, const void *right) {
    const struct block *a = left, *b = right;
    if (a->segment != b->segment)
        return a->segment < b->segment ? -1 : 1;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static void discard_between(const corelane_pool *pool, uint32_t segment, uint64_t begin,
                            uint64_t end) {
    if (begin < end)
        mappings_discard(&pool->mappings, (struct block){segment, begin, end - begin});
}

/* Gives back all shared memory but the blocks that are still held. */
static void discard_unheld_pages(corelane_pool *pool) {
    struct writer list = {0};
    table_each(&pool->jobs, list_block, &list);
    struct block *blocks = (struct block *)list.data;
    size_t count = list.size / sizeof *blocks, next = 0;
    if (count > 0)
        qsort(blocks, count, sizeof *blocks, compare_blocks);
    for (uint32_t segment = 0; segment < pool->mappings.count && !list.failed; segment++) {
        const struct ranges *ranges = &pool->mappings.segments[segment].ranges;
        for (size_t i = 0; i < ranges->count; i++) {
            uint64_t kept_end = ranges->items[i].offset, end = kept_end + ranges->items[i].bytes;
            for (; next < count && blocks[next].segment == segment && blocks[next].offset < end;
                 next++) {
                discard_between(pool, segment, kept_end, blocks[next].offset);
                kept_end = blocks[next].offset + blocks[next].bytes;
            }
            discard_between(pool, segment, kept_end, end);
        }
    }
    writer_free(&list);
}

void corelane_pool_close(corelane_pool *pool) {
    if (!pool || pool_lock(pool, NULL) != CORELANE_OK)
        return;
    pool_stop(pool, CORELANE_CANCELLED, &(corelane_error){CORELANE_CLOSED, "the pool is closed"});
    pool_finish(pool);
    while (pool->has_reader)
        pthread_cond_wait(&pool->news, &pool->mutex);
    os_notifier_close(&pool->notifier);
    channel_close(&pool->channel);
    const struct step_total *python = step_totals_worth_replacing(&pool->counters.steps);
    trace_close(&pool->trace, python ? python->name : NULL);
    discard_unheld_pages(pool);
    pool->references--;
    pool_unlock(pool);
}
