/* The inner loops that measure or classify a block of adjacent elements. */
#pragma once

#include "kernels/simd/isa.h"

#define DIGIT_BITS 16
#define DIGIT_COUNT (1 << DIGIT_BITS)
#define SCAN_PREFIXES 4

struct moments {
    double count, mean;
    double squares; /* the sum of squared distances from the mean */
};

/* Both are NaN if any value is. */
struct bounds {
    float low, high;
};

/* A row of each of the channels [begin, end), and the best so far of each element. */
struct contest {
    corelane_dtype dtype;
    const char *rows;
    int64_t row_stride;
    int32_t begin, end;
    void *best;
    int32_t *winners;
};

struct scan_kernels {
    struct moments (*moments)(const float *values, int64_t count, bool skips_zeros);
    struct bounds (*bounds)(const float *values, int64_t count);

    /* Adds each word's digit at bit `shift` to a histogram of DIGIT_COUNT bins. */
    void (*count_digits)(const uint32_t *words, int64_t count, int shift, int64_t *bins);
    /* Adds the low digit of each word whose high digit is prefixes[i] to histogram i. A prefix
     * that is not in use is DIGIT_COUNT. */
    void (*count_low_digits)(const uint32_t *words, int64_t count,
                             const uint32_t prefixes[SCAN_PREFIXES], int64_t *bins);

    /* Copies to `kept` each word whose number in `mask` is not 0, and returns how many there are.
     * It may write up to `count` words. */
    int64_t (*keep_where)(const uint32_t *words, const float *mask, int64_t count, uint32_t *kept);

    /* Sets the mark, one byte, of each element of `size` bytes that has the bits of `wanted`. */
    void (*mark)(const void *values, int size, const void *wanted, uint8_t *marks, int64_t count);
    /* Writes `value` over each marked element. */
    void (*replace)(void *values, int size, const void *value, const uint8_t *marks, int64_t count);

    /* Where a float32 or float64 beats `best`, it takes its place and `winners` gets its channel.
     * The first NaN beats everything. */
    void (*keep_best)(const struct contest *contest, int64_t first, int64_t count);
};
ISA_DECLARE(scan_kernels)
