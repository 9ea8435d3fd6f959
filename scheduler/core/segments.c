#include "scheduler/core/segments.h"

#include "scheduler/core/actions.h"
#include "scheduler/core/budget.h"
#include "scheduler/core/graph.h"

/* A segment for small blocks is at most this part of the budget. */
#define SMALL_SEGMENT_SHARE 8

static uint64_t whole_pages_in(uint64_t bytes) {
    return bytes - bytes % BLOCK_PAGE_BYTES;
}

static void drop_segment(struct core *core, uint32_t number) {
    struct segment_use *segment = &core->segments[number];
    struct action *action = core_emit(core, ACTION_DROP_SEGMENT);
    action->block.segment = number;
    core->mapped_bytes -= segment->mapped_bytes;
    segment->arena->segment_count--;
    *segment = (struct segment_use){0};
}

/* Unmaps the last `bytes` of a free extent. A segment goes with its last page. */
static void unmap(struct core *core, struct extent *extent, uint64_t bytes) {
    struct segment_use *segment = &core->segments[extent->block.segment];
    bool is_warm = extent->state == EXTENT_WARM;
    struct block block = arena_remove(segment->arena, extent, bytes);
    if (is_warm) {
        core->warm_bytes -= block.bytes;
        core_emit(core, ACTION_DISCARD_PAGES)->block = block;
    }
    if (block.bytes == segment->mapped_bytes) {
        drop_segment(core, block.segment);
        return;
    }
    segment->mapped_bytes -= block.bytes;
    core->mapped_bytes -= block.bytes;
    core_emit(core, ACTION_UNMAP)->block = block;
}

/* None of these ranges could hold the block in hand, and the new segment takes their place. */
static void unmap_vacant(struct core *core, struct arena *arena) {
    for (struct extent *extent; (extent = arena_find_vacant(arena));) {
        for (struct extent *next; extent; extent = next) {
            next = extent->after;
            unmap(core, extent, extent->block.bytes);
        }
    }
}

static struct extent *find_large_cold(const struct core *core) {
    struct extent *largest = NULL;
    const struct client *client;
    TAILQ_FOREACH(client, &core->clients, link) {
        for (int i = 0; i < ARENA_COUNT; i++) {
            struct extent *extent = arena_find_large_cold(&client->arenas[i]);
            if (extent && (!largest || extent->block.bytes > largest->block.bytes))
                largest = extent;
        }
    }
    return largest;
}

static uint64_t usual_bytes(const struct core *core, const struct client *client,
                            const struct arena *arena) {
    uint64_t most = core->config.max_segment_bytes;
    if (arena == &client->arenas[ARENA_SMALL])
        most = min_u64(most, whole_pages_in(core->config.budget_bytes / SMALL_SEGMENT_SHARE));
    return min_u64(core->config.segment_bytes << min_u64(arena->segment_count, 16), most);
}

/* Returns the size, from `least` to `wanted`, for which there is now address space. This cannot
 * fail: the block fits in the budget, so do those in use with the warm pages, and all else can be
 * unmapped. */
static uint64_t make_address_space(struct core *core, uint64_t least, uint64_t wanted) {
    uint64_t limit = whole_pages_in(MAPPED_BYTES_PER_BUDGET_BYTE * core->config.budget_bytes);
    if (core->mapped_bytes + wanted <= limit)
        return wanted;
    /* Clients that each took much more than they need would keep unmapping each other's. */
    uint64_t extra = whole_pages_in(core->config.budget_bytes / 2 / core->client_count);
    uint64_t bytes = min_u64(wanted, max_u64(least + extra, limit - core->mapped_bytes));
    budget_cool(core, least);
    bytes = min_u64(bytes, limit - core->block_bytes - core->warm_bytes);
    while (core->mapped_bytes + bytes > limit) {
        struct extent *extent = find_large_cold(core);
        CHECK(extent);
        unmap(core, extent, min_u64(extent->block.bytes, core->mapped_bytes + bytes - limit));
    }
    return bytes;
}

void segments_ask(struct core *core, struct client *client, struct job *job, uint64_t bytes) {
    struct arena *arena = client_arena_for(core, client, bytes);
    unmap_vacant(core, arena);
    uint32_t number = 0;
    while (number < MAX_SEGMENTS && core->segments[number].arena)
        number++;
    if (number == MAX_SEGMENTS) {
        if (job)
            job_fail(core, job, CORELANE_NO_MEMORY,
                     "none of the %d segments of shared memory has room for a block of %s",
                     MAX_SEGMENTS, bytes_text(bytes).text);
        return;
    }
    bytes = make_address_space(core, bytes, max_u64(bytes, usual_bytes(core, client, arena)));
    core->ordered = (struct segment_order){client, arena, job, {number, 0, bytes}};
    struct action *action = core_emit(core, ACTION_MAKE_SEGMENT);
    action->client = client->number;
    action->block = core->ordered.block;
}

void segments_made(struct core *core, const char *failure) {
    struct segment_order order = core->ordered;
    CHECK(order.client);
    core->ordered = (struct segment_order){0};
    if (failure) {
        if (order.job)
            job_fail(core, order.job, CORELANE_NO_MEMORY, "%s", failure);
        return;
    }
    core->segments[order.block.segment] = (struct segment_use){order.arena, order.block.bytes};
    core->mapped_bytes += order.block.bytes;
    arena_add_segment(order.arena, order.block.segment, order.block.bytes);
}

void segments_drop_all(struct core *core, struct arena *arena) {
    for (uint32_t number = 0; arena->segment_count > 0; number++)
        if (core->segments[number].arena == arena)
            drop_segment(core, number);
    core->warm_bytes -= arena->bytes[EXTENT_WARM];
    arena_free(arena);
}
