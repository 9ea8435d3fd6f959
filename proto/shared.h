/* Shared memory: a few large segments, each mapped once per process, and blocks within them. */
#pragma once

#include "proto/error.h"

#define MAX_SEGMENTS 16384 /* in one coordinator */
/* All segments together take at most this many times the budget of a process's address space. A
 * worker's scratch comes on top, and can be as large as the budget. */
#define MAPPED_BYTES_PER_BUDGET_BYTE 2

#define BLOCK_PAGE_BYTES 4096 /* the coordinator grants whole pages of this size */

/* No block if `bytes` is 0. */
struct block {
    uint32_t segment;
    uint64_t offset, bytes;
};

/* A segment of this size that cannot shrink, so a peer cannot cause SIGBUS. */
corelane_status segment_create(uint64_t bytes, int *descriptor, corelane_error *err);

/* Gives the block's pages back to the system, where it allows that. */
void segment_discard(int descriptor, struct block block);

/* What is left of a segment, in order. It starts as one range, and loses what is unmapped. */
struct ranges {
    struct range {
        uint64_t offset, bytes;
        char *base; /* NULL unless this process has mapped it */
    } * items;
    size_t count;
};

/* Takes the whole pages of `gap` out of the range that holds them, and unmaps them. If the system
 * refuses, they stay, which costs only address space. */
void ranges_cut(struct ranges *ranges, struct block gap);

/* The segments that this process has been given, by number. Starts as zero.
 *
 * A segment's ranges are mapped once. Where that fails, as it may under `ulimit -v`, its descriptor
 * is kept, and each block that is used gets a mapping of its own: a window. */
struct mappings {
    struct mapping {
        struct ranges ranges;
        uint64_t bytes; /* 0 if there is no such segment */
        int descriptor; /* -1 unless that is kept, or one of its ranges has no base */
    } * segments;
    uint32_t count;
    struct window *windows;
    bool keeps_descriptors;
};

/* Takes a segment and its descriptor, which is closed on failure too. A descriptor of -1 was lost
 * on its way, and leaves the segment missing. */
corelane_status mappings_add(struct mappings *mappings, uint32_t segment, uint64_t bytes,
                             struct ranges ranges, int descriptor, corelane_error *err);
bool mappings_has(const struct mappings *mappings, uint32_t segment);
void mappings_cut(struct mappings *mappings, struct block gap);
void mappings_drop(struct mappings *mappings, uint32_t segment);
void mappings_free(struct mappings *mappings);

/* Gives the whole pages of the block back to the system, in every process. */
void mappings_discard(const struct mappings *mappings, struct block block);

/* The block's address, or NULL unless it lies inside a mapped segment or a window. */
char *mappings_find(const struct mappings *mappings, struct block block);

/* The same, but opens a window if need be. Gives CORELANE_NO_MEMORY if that fails, and a NULL
 * address for a block that is outside its segment. */
corelane_status mappings_reach(struct mappings *mappings, struct block block, char **address,
                               corelane_error *err);

/* Closes the window that was opened for this address, if there is one, or all for NULL. */
void mappings_close_windows(struct mappings *mappings, const char *address);

/* A page that a worker writes and the coordinator reads after its death, to name what killed it. */
struct progress {
    uint64_t token; /* of the dispatch in hand; 0 between dispatches */
    char step[64];
    char path[512]; /* of the first input, if that is a file; else its type and shape follow */
    corelane_dtype dtype;
    int32_t ndim;
    int64_t shape[CORELANE_MAX_DIMS];
};
