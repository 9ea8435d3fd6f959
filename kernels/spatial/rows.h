/* The inner loops of separable resampling, each over one row. They touch no byte beyond a row, and
 * an output never overlaps an input. */
#pragma once

#include "kernels/simd/isa.h"
#include "kernels/spatial/taps.h"

#define LINE_BYTES 64

/* Calls an inline function with an element's size as a constant. */
#define FOR_SIZE(size, function, ...)                                                              \
    ((size) == 1   ? function(1, __VA_ARGS__)                                                      \
     : (size) == 2 ? function(2, __VA_ARGS__)                                                      \
     : (size) == 4 ? function(4, __VA_ARGS__)                                                      \
                   : function(8, __VA_ARGS__))

/* A row's table, rearranged for the vectors of one instruction set. */
struct row_table {
    const struct taps *taps; /* rebased, so the row has `high` elements */
    int form;                /* which loop suits it; 0 is the plain one */
    int32_t width;           /* taps that the loop reads for every output */
    void *blocks;            /* row_table_bytes, aligned to LINE_BYTES */
};

/* Enough for any instruction set. */
static inline size_t row_table_bytes(int64_t length, int32_t width) {
    return (size_t)(length + 64) * (size_t)(width + 6) * sizeof(float);
}

/* The terms of a weighted sum of rows. */
struct row_sum {
    const void *const *rows;
    const float *weights;
    int count;           /* at least 1 */
    int64_t ahead_bytes; /* how far past each element the next call's data is likely to be */
};

struct row_kernels {
    /* Converts elements of any type, `stride` bytes apart. */
    void (*load)(corelane_dtype dtype, const void *in, int64_t stride, float *out, int64_t count);
    /* Converts to any type. Integers are rounded to nearest and saturated, and NaN becomes 0. */
    void (*store)(corelane_dtype dtype, const float *in, void *out, int64_t count);
    /* Sums rows of a type for which rows_can_blend holds. */
    void (*blend)(corelane_dtype dtype, const struct row_sum *sum, float *out, int64_t count);

    /* Applies a table along the row. */
    void (*prepare_filter)(struct row_table *table);
    void (*filter)(const struct row_table *table, const float *in, float *out);
    /* The same for a table with no count above 1, moving elements of `size` bytes unchanged. */
    void (*prepare_pick)(struct row_table *table, int size, int64_t stride);
    void (*pick)(const struct row_table *table, int size, const void *in, int64_t stride,
                 void *out);

    /* Copies whole lines to an aligned address, past the caches. `fence` publishes them. */
    void (*stream)(void *out, const void *in, int64_t lines);
    /* Blends floats and streams the whole lines of the result, which is at least one line long. The
     * caller completes it from `ends`, which gets its first LINE_BYTES and then its last. */
    void (*stream_blend)(const struct row_sum *sum, float *out, int64_t count, float *ends);
    void (*fence)(void);
};
ISA_DECLARE(row_kernels)

static inline int64_t bytes_to_line(const void *address) {
    return (int64_t)(-(uintptr_t)address % LINE_BYTES);
}

static inline bool rows_can_blend(corelane_dtype dtype) {
    return dtype == CORELANE_UINT8 || dtype == CORELANE_INT16 || dtype == CORELANE_UINT16 ||
           dtype == CORELANE_FLOAT32 || dtype == CORELANE_FLOAT64;
}

/* One output of a table, from its own inputs alone. */
static inline float taps_apply(const struct taps *taps, const float *in, int64_t j) {
    const float *weights = taps->weights + j * taps->stride;
    float sum = taps->count[j] ? weights[0] * in[taps->first[j]] : 0;
    for (int32_t t = 1; t < taps->count[j]; t++)
        sum += weights[t] * in[taps->first[j] + t];
    return sum;
}
