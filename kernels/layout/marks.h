/* Tests on a row of adjacent elements. Each result is a mark: one byte, 0 or 1. */
#pragma once

#include "kernels/simd/isa.h"

/* A value passes if it is above `threshold` (compared in float32 for float32), or else, where
 * `is_nonzero`, if it is not 0, or where `is_equal`, if it is the threshold. */
struct mark_test {
    bool is_nonzero;
    double threshold;
    bool is_equal;
};

struct marks_kernels {
    /* Sets the mark of each value that passes, and leaves the other marks as they are. */
    void (*mark)(corelane_dtype dtype, const void *values, int64_t count, struct mark_test test,
                 uint8_t *marks);
    int64_t (*sum)(const uint8_t *marks, int64_t count);
    /* totals[i] += marks[i] */
    void (*add)(const uint8_t *marks, int64_t count, int64_t *totals);
};
ISA_DECLARE(marks_kernels)
