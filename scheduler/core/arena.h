/* Deals out blocks from one client's segments. Pages that were used before are far cheaper than
 * fresh ones, so free space is kept as warm or cold, and warm space goes first. */
#pragma once

#include <sys/queue.h>

#include "proto/shared.h"

enum extent_state { EXTENT_WARM, EXTENT_COLD, EXTENT_USED };

struct extent {
    struct block block;
    enum extent_state state;
    struct extent *before, *after; /* by address; NULL at a segment's end, or an unmapped gap */
    LIST_ENTRY(extent) bin;
};

/* Starts as zero. */
struct arena {
    uint64_t bytes[3];               /* by state */
    LIST_HEAD(, extent) bins[2][64]; /* free extents, by state and power of two */
    uint64_t filled_bins[2];
    struct extent *spare; /* records to use again while they are cached, linked by `after` */
    uint32_t segment_count;
};

void arena_add_segment(struct arena *arena, uint32_t segment, uint64_t bytes);

/* Sizes are whole pages. Returns NULL if no segment has room. */
struct extent *arena_take(struct arena *arena, uint64_t bytes);

/* Keeps only the first `bytes`. Returns NULL if that is none. */
struct extent *arena_shrink(struct arena *arena, struct extent *extent, uint64_t bytes);

/* Marks up to `bytes` of warm space cold and returns it, for its pages to be given back. */
struct block arena_cool(struct arena *arena, uint64_t bytes);

/* The first extent of a mapped range that has no block in use, or NULL. */
struct extent *arena_find_vacant(const struct arena *arena);

/* A cold extent of at least half the size of the largest, or NULL. */
struct extent *arena_find_large_cold(const struct arena *arena);

/* Takes the last `bytes` of a free extent out of the arena for good, and returns them. */
struct block arena_remove(struct arena *arena, struct extent *extent, uint64_t bytes);

/* No block may be in use. */
void arena_free(struct arena *arena);
