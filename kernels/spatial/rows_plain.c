#include <math.h>
#include <string.h>

#include "kernels/pointwise/stage.h"
#include "kernels/spatial/rows.h"

enum { CHUNK = 128 };

static inline void gather(size_t size, const char *in, int64_t stride, char *out, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        memcpy(out + i * (int64_t)size, in + i * stride, size);
}

static void load(corelane_dtype dtype, const void *in, int64_t stride, float *out, int64_t count) {
    int64_t size = (int64_t)corelane_dtype_size(dtype);
    if (stride == size) {
        cast_row(dtype, in, CORELANE_FLOAT32, out, count);
        return;
    }
    for (int64_t at = 0; at < count; at += CHUNK) {
        uint64_t adjacent[CHUNK];
        int64_t part = min_i64(CHUNK, count - at);
        FOR_SIZE(size, gather, (const char *)in + at * stride, stride, (char *)adjacent, part);
        cast_row(dtype, adjacent, CORELANE_FLOAT32, out + at, part);
    }
}

static void store(corelane_dtype dtype, const float *in, void *out, int64_t count) {
    int64_t size = (int64_t)corelane_dtype_size(dtype);
    for (int64_t at = 0; at < count; at += CHUNK) {
        float rounded[CHUNK];
        int64_t part = min_i64(CHUNK, count - at);
        for (int64_t i = 0; i < part; i++)
            rounded[i] = dtype_is_float(dtype) ? in[at + i] : rintf(in[at + i]);
        cast_row(CORELANE_FLOAT32, rounded, dtype, (char *)out + at * size, part);
    }
}

static float element(corelane_dtype dtype, const void *row, int64_t i) {
    return dtype == CORELANE_UINT8     ? (float)((const uint8_t *)row)[i]
           : dtype == CORELANE_INT16   ? (float)((const int16_t *)row)[i]
           : dtype == CORELANE_UINT16  ? (float)((const uint16_t *)row)[i]
           : dtype == CORELANE_FLOAT64 ? (float)((const double *)row)[i]
                                       : ((const float *)row)[i];
}

static void blend(corelane_dtype dtype, const struct row_sum *sum, float *out, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        float total = element(dtype, sum->rows[0], i) * sum->weights[0];
        for (int t = 1; t < sum->count; t++)
            total += element(dtype, sum->rows[t], i) * sum->weights[t];
        out[i] = total;
    }
}

static void prepare_filter(struct row_table *table) {
    table->form = 0;
}

static void filter(const struct row_table *table, const float *in, float *out) {
    for (int64_t j = 0; j < table->taps->length; j++)
        out[j] = taps_apply(table->taps, in, j);
}

static void prepare_pick(struct row_table *table, int size, int64_t stride) {
    (void)size;
    (void)stride;
    table->form = 0;
}

static inline void pick_sized(size_t size, const struct taps *taps, const char *in, int64_t stride,
                              char *restrict out) {
    static const uint64_t zero;
    for (int64_t j = 0; j < taps->length; j++)
        memcpy(out + j * (int64_t)size,
               taps->count[j] ? in + taps->first[j] * stride : (const char *)&zero, size);
}

static void pick(const struct row_table *table, int size, const void *in, int64_t stride,
                 void *out) {
    FOR_SIZE(size, pick_sized, table->taps, in, stride, out);
}

static void stream(void *out, const void *in, int64_t lines) {
    memcpy(out, in, (size_t)lines * LINE_BYTES);
}

static void stream_blend(const struct row_sum *sum, float *out, int64_t count, float *ends) {
    blend(CORELANE_FLOAT32, sum, out, count);
    memcpy(ends, out, LINE_BYTES);
    memcpy((char *)ends + LINE_BYTES, (char *)(out + count) - LINE_BYTES, LINE_BYTES);
}

static void fence(void) {
    /* The stores above are ordinary ones. */
}

const struct row_kernels row_kernels_plain = {
    load, store, blend, prepare_filter, filter, prepare_pick, pick, stream, stream_blend, fence,
};
