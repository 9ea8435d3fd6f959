#include "kernels/io/convert.h"

#include <math.h>

#include "kernels/pointwise/stage.h"

#define BLOCK 2048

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

void convert_to_bool(uint8_t *data, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        data[i] = data[i] != 0;
}

void convert_scale(corelane_dtype from, const void *in, corelane_dtype to, void *out, int64_t count,
                   double slope, double intercept) {
    CHECK(to == CORELANE_FLOAT32 || to == CORELANE_FLOAT64);
    double block[BLOCK];
    for (int64_t at = 0; at < count; at += BLOCK) {
        int64_t length = min_i64(BLOCK, count - at);
        cast_row(from, (const char *)in + at * corelane_dtype_size(from), CORELANE_FLOAT64, block,
                 length);
        if (to == CORELANE_FLOAT32)
            for (int64_t i = 0; i < length; i++)
                ((float *)out)[at + i] = (float)(block[i] * slope + intercept);
        else
            for (int64_t i = 0; i < length; i++)
                ((double *)out)[at + i] = block[i] * slope + intercept;
    }
}

void convert_zero_non_finite(corelane_dtype dtype, void *data, int64_t count) {
    float *floats = data;
    double *doubles = data;
    if (dtype == CORELANE_FLOAT32)
        for (int64_t i = 0; i < count; i++)
            floats[i] = isfinite(floats[i]) ? floats[i] : 0;
    if (dtype == CORELANE_FLOAT64)
        for (int64_t i = 0; i < count; i++)
            doubles[i] = isfinite(doubles[i]) ? doubles[i] : 0;
}
