#include "kernels/layout/marks.h"
#include "kernels/pointwise/half.h"

static double value_at(corelane_dtype dtype, const void *values, int64_t i) {
    switch (dtype) {
    case CORELANE_BOOL:
    case CORELANE_UINT8:
        return ((const uint8_t *)values)[i];
    case CORELANE_INT8:
        return ((const int8_t *)values)[i];
    case CORELANE_INT16:
        return ((const int16_t *)values)[i];
    case CORELANE_UINT16:
        return ((const uint16_t *)values)[i];
    case CORELANE_INT32:
        return ((const int32_t *)values)[i];
    case CORELANE_UINT32:
        return ((const uint32_t *)values)[i];
    case CORELANE_INT64:
        return (double)((const int64_t *)values)[i];
    case CORELANE_UINT64:
        return (double)((const uint64_t *)values)[i];
    case CORELANE_FLOAT16:
        return half_to_float(((const uint16_t *)values)[i]);
    case CORELANE_FLOAT32:
        return ((const float *)values)[i];
    case CORELANE_FLOAT64:
        return ((const double *)values)[i];
    }
    return 0;
}

static void mark(corelane_dtype dtype, const void *values, int64_t count, struct mark_test test,
                 uint8_t *marks) {
    double threshold = dtype == CORELANE_FLOAT32 ? (float)test.threshold : test.threshold;
    for (int64_t i = 0; i < count; i++) {
        double value = value_at(dtype, values, i);
        marks[i] |= test.is_nonzero ? value != 0
                    : test.is_equal ? value == threshold
                                    : value > threshold;
    }
}

static int64_t sum(const uint8_t *marks, int64_t count) {
    int64_t total = 0;
    for (int64_t i = 0; i < count; i++)
        total += marks[i];
    return total;
}

static void add(const uint8_t *marks, int64_t count, int64_t *totals) {
    for (int64_t i = 0; i < count; i++)
        totals[i] += marks[i];
}

const struct marks_kernels marks_kernels_plain = {mark, sum, add};
