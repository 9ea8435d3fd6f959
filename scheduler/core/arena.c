#include "scheduler/core/arena.h"

#include <stdlib.h>

#include "scheduler/core/alloc.h"

/* Extents in a request's own bin may be too small; looking at only a few keeps the cost flat. */
#define MAX_PROBES 16

static int bin_of(uint64_t bytes) {
    return 63 - __builtin_clzll(bytes);
}

static void list_extent(struct arena *arena, struct extent *extent, enum extent_state state) {
    extent->state = state;
    arena->bytes[state] += extent->block.bytes;
    if (state == EXTENT_USED)
        return;
    int bin = bin_of(extent->block.bytes);
    LIST_INSERT_HEAD(&arena->bins[state][bin], extent, bin);
    arena->filled_bins[state] |= UINT64_C(1) << bin;
}

static void unlist_extent(struct arena *arena, struct extent *extent) {
    arena->bytes[extent->state] -= extent->block.bytes;
    if (extent->state == EXTENT_USED)
        return;
    int bin = bin_of(extent->block.bytes);
    LIST_REMOVE(extent, bin);
    if (LIST_EMPTY(&arena->bins[extent->state][bin]))
        arena->filled_bins[extent->state] &= ~(UINT64_C(1) << bin);
}

static void keep_spare(struct arena *arena, struct extent *extent) {
    extent->after = arena->spare;
    arena->spare = extent;
}

/* These two take extents that are not listed. */
static void absorb_next(struct arena *arena, struct extent *extent) {
    struct extent *next = extent->after;
    extent->block.bytes += next->block.bytes;
    extent->after = next->after;
    if (extent->after)
        extent->after->before = extent;
    keep_spare(arena, next);
}

static struct extent *cut_tail(struct arena *arena, struct extent *extent, uint64_t kept_bytes) {
    struct extent *tail = arena->spare ?: must_alloc(1, sizeof *tail);
    arena->spare = tail->after;
    tail->block = (struct block){extent->block.segment, extent->block.offset + kept_bytes,
                                 extent->block.bytes - kept_bytes};
    tail->before = extent;
    tail->after = extent->after;
    if (tail->after)
        tail->after->before = tail;
    extent->after = tail;
    extent->block.bytes = kept_bytes;
    return tail;
}

static void list_merged(struct arena *arena, struct extent *extent, enum extent_state state) {
    if (extent->after && extent->after->state == state) {
        unlist_extent(arena, extent->after);
        absorb_next(arena, extent);
    }
    if (extent->before && extent->before->state == state) {
        extent = extent->before;
        unlist_extent(arena, extent);
        absorb_next(arena, extent);
    }
    list_extent(arena, extent, state);
}

/* Gives the first `bytes` of an extent that is not listed one state, and the rest another. */
static void list_halves(struct arena *arena, struct extent *extent, uint64_t bytes,
                        enum extent_state head_state, enum extent_state tail_state) {
    if (bytes == 0) {
        list_merged(arena, extent, tail_state);
        return;
    }
    struct extent *tail = bytes < extent->block.bytes ? cut_tail(arena, extent, bytes) : NULL;
    list_extent(arena, extent, head_state);
    if (tail)
        list_merged(arena, tail, tail_state);
}

static struct extent *find_fit(struct arena *arena, enum extent_state state, uint64_t bytes) {
    int bin = bin_of(bytes), probes = 0;
    struct extent *extent, *best = NULL;
    LIST_FOREACH(extent, &arena->bins[state][bin], bin) {
        if (extent->block.bytes >= bytes && (!best || extent->block.bytes < best->block.bytes))
            best = extent;
        if (++probes == MAX_PROBES || extent->block.bytes == bytes)
            break;
    }
    uint64_t larger = arena->filled_bins[state] >> bin >> 1;
    if (!best && larger)
        best = LIST_FIRST(&arena->bins[state][bin + 1 + __builtin_ctzll(larger)]);
    return best;
}

/* A run is free extents that lie side by side, warm and cold in turn. It is vacant if it is a whole
 * mapped range. Returns the start of one with at least `bytes`. This looks at every free extent.
 */
static struct extent *find_run(const struct arena *arena, uint64_t bytes, bool must_be_vacant) {
    for (int state = EXTENT_WARM; state <= EXTENT_COLD; state++) {
        for (int bin = 0; bin < 64; bin++) {
            struct extent *first;
            LIST_FOREACH(first, &arena->bins[state][bin], bin) {
                if (first->before && first->before->state != EXTENT_USED)
                    continue;
                uint64_t run_bytes = 0;
                const struct extent *end = first;
                for (; end && end->state != EXTENT_USED; end = end->after)
                    run_bytes += end->block.bytes;
                if (run_bytes >= bytes && !(must_be_vacant && (first->before || end)))
                    return first;
            }
        }
    }
    return NULL;
}

void arena_add_segment(struct arena *arena, uint32_t segment, uint64_t bytes) {
    arena->segment_count++;
    struct extent *extent = must_alloc(1, sizeof *extent);
    extent->block = (struct block){segment, 0, bytes};
    list_extent(arena, extent, EXTENT_COLD);
}

struct extent *arena_take(struct arena *arena, uint64_t bytes) {
    CHECK(bytes > 0 && bytes % BLOCK_PAGE_BYTES == 0);
    struct extent *extent = find_fit(arena, EXTENT_WARM, bytes);
    if (!extent)
        extent = find_fit(arena, EXTENT_COLD, bytes);
    if (!extent)
        extent = find_run(arena, bytes, false);
    if (!extent)
        return NULL;
    /* Warm space that is too small by itself still saves its share of page faults. */
    if (extent->before && extent->before->state == EXTENT_WARM &&
        extent->before->block.bytes <= bytes)
        extent = extent->before;
    enum extent_state rest = extent->state;
    unlist_extent(arena, extent);
    while (extent->block.bytes < bytes) {
        rest = extent->after->state;
        unlist_extent(arena, extent->after);
        absorb_next(arena, extent);
    }
    list_halves(arena, extent, bytes, EXTENT_USED, rest);
    return extent;
}

struct extent *arena_shrink(struct arena *arena, struct extent *extent, uint64_t bytes) {
    if (!extent || bytes >= extent->block.bytes)
        return extent;
    unlist_extent(arena, extent);
    list_halves(arena, extent, bytes, EXTENT_USED, EXTENT_WARM);
    return bytes > 0 ? extent : NULL;
}

struct block arena_cool(struct arena *arena, uint64_t bytes) {
    if (arena->filled_bins[EXTENT_WARM] == 0)
        return (struct block){0};
    /* The smallest pieces are the least likely to be of use. */
    int bin = __builtin_ctzll(arena->filled_bins[EXTENT_WARM]);
    struct extent *extent = LIST_FIRST(&arena->bins[EXTENT_WARM][bin]);
    struct block whole = extent->block;
    uint64_t kept = whole.bytes > bytes ? whole.bytes - bytes : 0;
    unlist_extent(arena, extent);
    list_halves(arena, extent, kept, EXTENT_WARM, EXTENT_COLD);
    return (struct block){whole.segment, whole.offset + kept, whole.bytes - kept};
}

struct extent *arena_find_vacant(const struct arena *arena) {
    return find_run(arena, 0, true);
}

struct extent *arena_find_large_cold(const struct arena *arena) {
    uint64_t filled = arena->filled_bins[EXTENT_COLD];
    return filled ? LIST_FIRST(&arena->bins[EXTENT_COLD][bin_of(filled)]) : NULL;
}

struct block arena_remove(struct arena *arena, struct extent *extent, uint64_t bytes) {
    unlist_extent(arena, extent);
    if (bytes < extent->block.bytes) {
        struct extent *head = extent;
        extent = cut_tail(arena, head, head->block.bytes - bytes);
        list_extent(arena, head, head->state);
    }
    if (extent->before)
        extent->before->after = NULL;
    if (extent->after)
        extent->after->before = NULL;
    keep_spare(arena, extent);
    return extent->block;
}

void arena_free(struct arena *arena) {
    CHECK(arena->bytes[EXTENT_USED] == 0);
    for (int state = EXTENT_WARM; state <= EXTENT_COLD; state++) {
        for (int bin = 0; bin < 64; bin++) {
            for (struct extent *extent = LIST_FIRST(&arena->bins[state][bin]), *next; extent;
                 extent = next) {
                next = LIST_NEXT(extent, bin);
                free(extent);
            }
        }
    }
    for (struct extent *extent; (extent = arena->spare); free(extent))
        arena->spare = extent->after;
    *arena = (struct arena){0};
}
