/* A worker's private memory. It stays mapped from job to job, so its pages are warm. */
#pragma once

#include "proto/error.h"

/* Every worker has this much without asking, so small jobs never need a second round trip. */
#define SCRATCH_FREE_BYTES ((size_t)256 << 10)
#define SCRATCH_ALIGNMENT 64

struct piece {
    char *data; /* NULL if it lies beyond the mapped memory */
    size_t offset, bytes;
    struct piece *next;
};

/* Starts as zero. */
struct scratch {
    char *base;
    size_t bytes;
    size_t peak_bytes; /* the furthest end of a piece since the last reset */
    struct piece *pieces;
};

/* Maps `bytes`, or the free allowance if that is more. No piece may be in use. */
corelane_status scratch_resize(struct scratch *scratch, size_t bytes, corelane_error *err);

/* Forgets all pieces. */
void scratch_reset(struct scratch *scratch);

/* Puts the piece in the first gap that holds it, even beyond the mapped memory: that is how a job
 * learns what it needs. The piece must stay where it is until it is given back. */
void scratch_take(struct scratch *scratch, struct piece *piece, size_t bytes);
void scratch_give(struct scratch *scratch, struct piece *piece);
