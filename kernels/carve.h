/* Cuts one block of scratch into buffers. */
#pragma once

#include "kernels/simd/isa.h"
#include "proto/view.h"

/* Hands out aligned parts of `memory`, or only adds up their sizes if that is NULL. */
static inline void *carve(char *memory, size_t *used, int64_t bytes) {
    size_t start = *used;
    *used += round_up((uint64_t)bytes, LINE_BYTES);
    return memory ? memory + start : NULL;
}
