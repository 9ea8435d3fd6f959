/* Shared memory: a few large segments, each mapped once per process, and blocks within them. */
#pragma once

#include "proto/error.h"

#define MAX_SEGMENTS 16384 /* in one coordinator */
/* All segments together take at most this many times the budget of a process's address space. A
 * worker's scratch comes on top, and can be as large as the budget. */
#define MAPPED_BYTES_PER_BUDGET_BYTE 2

/* No block if `bytes` is 0. */
struct block {
    uint32_t segment;
    uint64_t offset, bytes;
};

/* A memfd of this size that cannot shrink, so a peer cannot cause SIGBUS. */
corelane_status segment_create(uint64_t bytes, int *descriptor, corelane_error *err);

/* Gives the block's pages back to the system. They read as zero afterwards. */
void segment_discard(int descriptor, struct block block);

/* The segments that this process has mapped, by number. Starts as zero. */
struct mappings {
    struct mapping {
        char *base;
        uint64_t bytes;
    } * segments;
    uint32_t count;
};

/* Maps a segment and closes its descriptor, whether or not that succeeds. */
corelane_status mappings_add(struct mappings *mappings, uint32_t segment, uint64_t bytes,
                             int descriptor, corelane_error *err);
void mappings_drop(struct mappings *mappings, uint32_t segment);
void mappings_free(struct mappings *mappings);

/* The block's address, or NULL unless it lies inside a mapped segment. */
char *mappings_find(const struct mappings *mappings, struct block block);

/* A page that a worker writes and the coordinator reads after its death, to name what killed it. */
struct progress {
    uint64_t token; /* of the dispatch in hand; 0 between dispatches */
    char step[64];
    char path[512]; /* of the first input, if that is a file; else its type and shape follow */
    corelane_dtype dtype;
    int32_t ndim;
    int64_t shape[CORELANE_MAX_DIMS];
};
