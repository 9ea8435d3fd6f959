/* A worker's private memory. It stays mapped from job to job, so its pages are warm. */
#pragma once

#include "proto/error.h"

/* Every worker has this much without asking, so small jobs never need a second round trip. */
#define SCRATCH_FREE_BYTES ((size_t)256 << 10)
#define SCRATCH_ALIGNMENT 64

struct piece {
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

/* Maps `bytes`, and at least SCRATCH_FREE_BYTES. Pieces keep their contents, but `base` may
 * move. */
corelane_status scratch_resize(struct scratch *scratch, size_t bytes, corelane_error *err);

/* Forgets all pieces. */
void scratch_reset(struct scratch *scratch);

/* Puts the piece in the first gap that holds it, even beyond the mapped memory: that is how a job
 * learns what it needs. The piece must stay where it is until it is given back, and keeps its
 * offset after that. */
void scratch_take(struct scratch *scratch, struct piece *piece, size_t bytes);
void scratch_give(struct scratch *scratch, struct piece *piece);

/* Tell AddressSanitizer, in builds that have it, when memory may be used. */
#if defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#define scratch_unpoison ASAN_UNPOISON_MEMORY_REGION
#define scratch_poison ASAN_POISON_MEMORY_REGION
#else
#define scratch_unpoison(data, bytes) ((void)(data), (void)(bytes))
#define scratch_poison(data, bytes) ((void)(data), (void)(bytes))
#endif
