#include <math.h>
#include <string.h>

#include "kernels/intensity/scan.h"

static struct moments moments(const float *values, int64_t count, bool skips_zeros) {
    struct moments result = {0};
    for (int64_t i = 0; i < count; i++) {
        result.count += !skips_zeros || values[i] != 0;
        result.mean += values[i];
    }
    result.mean /= fmax(result.count, 1);
    for (int64_t i = 0; i < count; i++)
        if (!skips_zeros || values[i] != 0)
            result.squares += (values[i] - result.mean) * (values[i] - result.mean);
    return result;
}

static struct bounds bounds(const float *values, int64_t count) {
    struct bounds result = {INFINITY, -INFINITY};
    for (int64_t i = 0; i < count; i++) {
        if (isnan(values[i]))
            return (struct bounds){NAN, NAN};
        result = (struct bounds){fminf(result.low, values[i]), fmaxf(result.high, values[i])};
    }
    return result;
}

static void count_digits(const uint32_t *words, int64_t count, int shift, int64_t *bins) {
    for (int64_t i = 0; i < count; i++)
        bins[(words[i] >> shift) % DIGIT_COUNT]++;
}

static void count_low_digits(const uint32_t *words, int64_t count,
                             const uint32_t prefixes[SCAN_PREFIXES], int64_t *bins) {
    for (int64_t i = 0; i < count; i++)
        for (int64_t place = 0; place < SCAN_PREFIXES; place++)
            if (words[i] / DIGIT_COUNT == prefixes[place])
                bins[place * DIGIT_COUNT + words[i] % DIGIT_COUNT]++;
}

static int64_t keep_where(const uint32_t *words, const float *mask, int64_t count, uint32_t *kept) {
    int64_t kept_count = 0;
    for (int64_t i = 0; i < count; i++) {
        kept[kept_count] = words[i];
        kept_count += mask[i] != 0;
    }
    return kept_count;
}

static void mark(const void *values, int size, const void *wanted, uint8_t *marks, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        if (memcmp((const char *)values + i * size, wanted, (size_t)size) == 0)
            marks[i] = 1;
}

static void replace(void *values, int size, const void *value, const uint8_t *marks,
                    int64_t count) {
    for (int64_t i = 0; i < count; i++)
        if (marks[i])
            memcpy((char *)values + i * size, value, (size_t)size);
}

static void keep_best(const struct contest *contest, int64_t first, int64_t count) {
    bool is_single = contest->dtype == CORELANE_FLOAT32;
    int64_t size = is_single ? 4 : 8;
    const char *row = contest->rows;
    void *best = contest->best;
    for (int32_t c = contest->begin; c < contest->end; c++, row += contest->row_stride) {
        for (int64_t i = first; i < first + count; i++) {
            double value = is_single ? ((const float *)row)[i] : ((const double *)row)[i];
            double held = is_single ? ((float *)best)[i] : ((double *)best)[i];
            if (value > held || (isnan(value) && !isnan(held))) {
                memcpy((char *)best + i * size, row + i * size, (size_t)size);
                contest->winners[i] = c;
            }
        }
    }
}

const struct scan_kernels scan_kernels_plain = {
    moments, bounds, count_digits, count_low_digits, keep_where, mark, replace, keep_best,
};
