/* Narrowing a comparison to bytes takes pack instructions that GNU vectors cannot name, and that
 * compilers do choose for a loop of fixed length. So the loops here run over blocks of BLOCK. */
#include <math.h>

#include "kernels/layout/marks.h"
#include "kernels/simd/vec.h"

#define BLOCK VEC_BYTES

/* Marking twice does no harm, so the last block overlaps the one before it. */
#define MARK_BLOCKS(type, relation, bound)                                                         \
    for (int64_t next = 0; next < count; next += BLOCK) {                                          \
        int64_t start = next + BLOCK <= count ? next : count - BLOCK;                              \
        const type *restrict block = (const type *)values + start;                                 \
        uint8_t found[BLOCK];                                                                      \
        _Pragma("GCC unroll 1") for (int i = 0; i < BLOCK; i++) found[i] =                         \
            block[i] relation(bound);                                                              \
        vu8_store(marks + start, vu8_load(marks + start) | vu8_load(found));                       \
    }

#define MARK_FUNCTION(name, type, lowest, highest, whole)                                          \
    static bool name(const void *values, int64_t count, struct mark_test test, uint8_t *marks) {   \
        if (test.is_nonzero) {                                                                     \
            MARK_BLOCKS(type, !=, 0)                                                               \
            return true;                                                                           \
        }                                                                                          \
        if (!(test.threshold >= (lowest) && test.threshold < (highest)))                           \
            return false;                                                                          \
        const type threshold = (type)((whole) ? floor(test.threshold) : test.threshold);           \
        if (!test.is_equal) {                                                                      \
            MARK_BLOCKS(type, >, threshold)                                                        \
        } else if (!(whole) || (double)threshold == test.threshold) {                              \
            MARK_BLOCKS(type, ==, threshold)                                                       \
        }                                                                                          \
        return true;                                                                               \
    }
MARK_FUNCTION(mark_i8, int8_t, INT8_MIN, INT8_MAX, true)
MARK_FUNCTION(mark_u8, uint8_t, 0, UINT8_MAX, true)
MARK_FUNCTION(mark_i16, int16_t, INT16_MIN, INT16_MAX, true)
MARK_FUNCTION(mark_u16, uint16_t, 0, UINT16_MAX, true)
MARK_FUNCTION(mark_i32, int32_t, INT32_MIN, INT32_MAX, true)
MARK_FUNCTION(mark_u32, uint32_t, 0, UINT32_MAX, true)
MARK_FUNCTION(mark_i64, int64_t, -0x1p53, 0x1p53, true)
MARK_FUNCTION(mark_f32, float, -0x1p127, 0x1p127, false)
MARK_FUNCTION(mark_f64, double, -INFINITY, INFINITY, false)

static void mark(corelane_dtype dtype, const void *values, int64_t count, struct mark_test test,
                 uint8_t *marks) {
    static bool (*const by_dtype[CORELANE_FLOAT64 + 1])(const void *, int64_t, struct mark_test,
                                                        uint8_t *) = {
        [CORELANE_BOOL] = mark_u8,    [CORELANE_INT8] = mark_i8,    [CORELANE_UINT8] = mark_u8,
        [CORELANE_INT16] = mark_i16,  [CORELANE_UINT16] = mark_u16, [CORELANE_INT32] = mark_i32,
        [CORELANE_UINT32] = mark_u32, [CORELANE_INT64] = mark_i64,  [CORELANE_FLOAT32] = mark_f32,
        [CORELANE_FLOAT64] = mark_f64};
    if (count < BLOCK || !by_dtype[dtype] || !by_dtype[dtype](values, count, test, marks))
        marks_kernels_plain.mark(dtype, values, count, test, marks);
}

/* Each byte of a vector counts up to this many marks, and eight such bytes still sum within one. */
#define SUM_DEPTH 31

static int64_t sum(const uint8_t *marks, int64_t count) {
    int64_t total = 0, at = 0;
    while (at + BLOCK <= count) {
        vu8 counts = {0};
        for (int depth = 0; depth < SUM_DEPTH && at + BLOCK <= count; depth++, at += BLOCK)
            counts += vu8_load(marks + at);
        for (int lane = 0; lane < F64_LANES; lane++)
            total += (int64_t)((uint64_t)((vi64)counts)[lane] * 0x0101010101010101 >> 56);
    }
    for (; at < count; at++)
        total += marks[at];
    return total;
}

static void add(const uint8_t *restrict marks, int64_t count, int64_t *restrict totals) {
    for (int64_t i = 0; i < count; i++)
        totals[i] += marks[i];
}

const struct marks_kernels SIMD_NAME(marks_kernels) = {mark, sum, add};
