#include "client/loader/widen.h"

#include <string.h>

#define BLOCK_LENGTH 1024

/* The types that a wider one can hold. A double holds each of them too. */
// clang-format off
#define NARROW_TYPES(X)                                                                            \
    X(CORELANE_INT8, int8_t) X(CORELANE_UINT8, uint8_t)                                            \
    X(CORELANE_INT16, int16_t) X(CORELANE_UINT16, uint16_t)                                        \
    X(CORELANE_INT32, int32_t) X(CORELANE_UINT32, uint32_t) X(CORELANE_FLOAT32, float)
// clang-format on

static void read_block(corelane_dtype dtype, const void *in, double *block, int64_t count) {
#define READ(code, type)                                                                           \
    for (int64_t i = 0; dtype == (code) && i < count; i++)                                         \
        block[i] = ((const type *)in)[i];
    NARROW_TYPES(READ)
    READ(CORELANE_BOOL, uint8_t)
}

static void write_block(corelane_dtype dtype, const double *block, void *out, int64_t count) {
#define WRITE(code, type)                                                                          \
    for (int64_t i = 0; dtype == (code) && i < count; i++)                                         \
        ((type *)out)[i] = (type)block[i];
    NARROW_TYPES(WRITE)
    WRITE(CORELANE_INT64, int64_t)
    WRITE(CORELANE_UINT64, uint64_t)
    WRITE(CORELANE_FLOAT64, double)
}

void widen_copy(corelane_dtype from, const void *in, corelane_dtype to, void *out, int64_t count) {
    size_t in_size = corelane_dtype_size(from), out_size = corelane_dtype_size(to);
    if (from == to) {
        memcpy(out, in, (size_t)count * in_size);
        return;
    }
    double block[BLOCK_LENGTH] = {0};
    for (int64_t at = 0; at < count; at += BLOCK_LENGTH) {
        int64_t length = min_i64(BLOCK_LENGTH, count - at);
        read_block(from, (const char *)in + (size_t)at * in_size, block, length);
        write_block(to, block, (char *)out + (size_t)at * out_size, length);
    }
}
