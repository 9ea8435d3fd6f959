/* The inner loops of the steps that follow a network. */
#pragma once

#include "kernels/simd/isa.h"

/* Softmax gives 0 for a score that is this far below the greatest. */
#define SOFTMAX_CUTOFF (-80.0F)

struct post_kernels {
    /* Each of `in` and `out` has a row of `count` elements for each channel. out[c] may be in[c].
     */
    void (*softmax)(const float *const *in, float *const *out, int64_t channels, int64_t count);

    /* Lists each index from 1 on whose element, of `size` bytes, has other bits than the one before
     * it. Returns how many there are. */
    int64_t (*find_changes)(const void *values, int size, int64_t count, int32_t *places);

    /* The most common whole part among the rows, and the lowest of those that tie. The values lie
     * above -1 and below 2^24. */
    void (*vote)(const float *const *rows, int64_t row_count, float *out, int64_t count);
};
ISA_DECLARE(post_kernels)
