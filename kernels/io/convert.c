#include "kernels/io/convert.h"

#include <math.h>
#include <string.h>

#define BLOCK 512

void convert_swap(void *data, size_t element_bytes, int64_t count) {
    uint16_t *halves = data;
    uint32_t *words = data;
    uint64_t *longs = data;
    if (element_bytes == 2)
        for (int64_t i = 0; i < count; i++)
            halves[i] = __builtin_bswap16(halves[i]);
    if (element_bytes == 4)
        for (int64_t i = 0; i < count; i++)
            words[i] = __builtin_bswap32(words[i]);
    if (element_bytes == 8)
        for (int64_t i = 0; i < count; i++)
            longs[i] = __builtin_bswap64(longs[i]);
}

static double half_value(uint16_t bits) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = exponent == 31  ? (fraction ? NAN : INFINITY)
                  : exponent == 0 ? ldexp(fraction, -24)
                                  : ldexp(fraction + 1024, exponent - 25);
    return bits >> 15 ? -size : size;
}

#define LOAD_CASE(dtype, type, value)                                                              \
    case dtype:                                                                                    \
        for (int64_t i = 0; i < count; i++)                                                        \
            out[i] = value(((const type *)in)[i]);                                                 \
        break;

#define DEFINE_LOAD(name, wide)                                                                    \
    static void name(corelane_dtype from, const void *in, wide out[restrict], int64_t count) {     \
        switch (from) {                                                                            \
        case CORELANE_BOOL:                                                                        \
            LOAD_CASE(CORELANE_UINT8, uint8_t, (wide))                                             \
            LOAD_CASE(CORELANE_INT8, int8_t, (wide))                                               \
            LOAD_CASE(CORELANE_INT16, int16_t, (wide))                                             \
            LOAD_CASE(CORELANE_UINT16, uint16_t, (wide))                                           \
            LOAD_CASE(CORELANE_INT32, int32_t, (wide))                                             \
            LOAD_CASE(CORELANE_UINT32, uint32_t, (wide))                                           \
            LOAD_CASE(CORELANE_INT64, int64_t, (wide))                                             \
            LOAD_CASE(CORELANE_UINT64, uint64_t, (wide))                                           \
            LOAD_CASE(CORELANE_FLOAT16, uint16_t, (wide)half_value)                                \
            LOAD_CASE(CORELANE_FLOAT32, float, (wide))                                             \
            LOAD_CASE(CORELANE_FLOAT64, double, (wide))                                            \
        }                                                                                          \
    }
DEFINE_LOAD(load_doubles, double)
DEFINE_LOAD(load_integers, int64_t)

void convert_scale(corelane_dtype from, const void *in, corelane_dtype to, void *out, int64_t count,
                   double slope, double intercept) {
    CHECK(to == CORELANE_FLOAT32 || to == CORELANE_FLOAT64);
    double block[BLOCK] = {0};
    for (int64_t at = 0; at < count; at += BLOCK) {
        int64_t length = min_i64(BLOCK, count - at);
        load_doubles(from, (const char *)in + at * corelane_dtype_size(from), block, length);
        if (to == CORELANE_FLOAT32)
            for (int64_t i = 0; i < length; i++)
                ((float *)out)[at + i] = (float)(block[i] * slope + intercept);
        else
            for (int64_t i = 0; i < length; i++)
                ((double *)out)[at + i] = block[i] * slope + intercept;
    }
}

static bool is_signed(corelane_dtype dtype) {
    return dtype == CORELANE_INT8 || dtype == CORELANE_INT16 || dtype == CORELANE_INT32 ||
           dtype == CORELANE_INT64;
}

static bool holds(corelane_dtype wide, corelane_dtype narrow) {
    if (wide == narrow || narrow == CORELANE_BOOL)
        return true;
    if (corelane_dtype_size(wide) <= corelane_dtype_size(narrow))
        return false;
    return dtype_is_float(wide) ||
           (!dtype_is_float(narrow) && (is_signed(wide) || !is_signed(narrow)));
}

corelane_dtype convert_common_dtype(corelane_dtype a, corelane_dtype b) {
    if (a == b)
        return a;
    for (corelane_dtype wide = CORELANE_INT8; wide < CORELANE_FLOAT64; wide++)
        if (wide != CORELANE_FLOAT16 && holds(wide, a) && holds(wide, b))
            return wide;
    return CORELANE_FLOAT64;
}

void convert_widen(corelane_dtype from, const void *in, corelane_dtype to, void *out,
                   int64_t count) {
    if (dtype_is_float(to)) {
        convert_scale(from, in, to, out, count, 1, -0.0); /* adding +0 would lose a -0 */
        return;
    }
    size_t size = corelane_dtype_size(to);
    int64_t block[BLOCK];
    for (int64_t at = 0; at < count; at += BLOCK) {
        int64_t length = min_i64(BLOCK, count - at);
        load_integers(from, (const char *)in + at * corelane_dtype_size(from), block, length);
        for (int64_t i = 0; i < length; i++)
            memcpy((char *)out + (at + i) * size, &block[i], size);
    }
}
