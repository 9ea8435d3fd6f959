#include <string.h>

#include "kernels/pointwise/rows.h"
#include "kernels/spatial/rows.h"

enum { CHUNK = 512 };

static inline void gather(size_t size, const char *in, int64_t step, char *out, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        memcpy(out + i * (int64_t)size, in + i * step, size);
}

static void load_row(corelane_dtype dtype, const char *in, int64_t step, float *out,
                     int64_t count) {
    int64_t size = (int64_t)corelane_dtype_size(dtype);
    if (step == size) {
        cast_row(dtype, in, CORELANE_FLOAT32, out, count);
        return;
    }
    for (int64_t at = 0; at < count; at += CHUNK) {
        uint64_t adjacent[CHUNK];
        int64_t part = min_i64(CHUNK, count - at);
        FOR_SIZE(size, gather, in + at * step, step, (char *)adjacent, part);
        cast_row(dtype, adjacent, CORELANE_FLOAT32, out + at, part);
    }
}

static void load(corelane_dtype dtype, const struct rows *rows, int64_t step, int64_t length) {
    for (int64_t row = 0; row < rows->count; row++)
        load_row(dtype, rows->in + row * rows->in_stride, step,
                 (float *)(rows->out + row * rows->out_stride), length);
}

static void store(corelane_dtype dtype, const float *in, void *out, int64_t count) {
    if (dtype_is_float(dtype)) {
        cast_row(CORELANE_FLOAT32, in, dtype, out, count);
        return;
    }
    corelane_row_fn *round_row = math_kernels_for(isa_current())->f32[STAGE_ROUND];
    int64_t size = (int64_t)corelane_dtype_size(dtype);
    for (int64_t at = 0; at < count; at += CHUNK) {
        float rounded[CHUNK];
        int64_t part = min_i64(CHUNK, count - at);
        round_row(NULL, in + at, in + at, rounded, part);
        cast_row(CORELANE_FLOAT32, rounded, dtype, (char *)out + at * size, part);
    }
}

static void stream_lines(void *out, const void *in, int64_t lines) {
    memcpy(out, in, (size_t)lines * LINE_BYTES);
}

static void stream_mix(const struct mix *mix, struct stream *stream, struct fetch fetch) {
    (void)fetch;
    for (int64_t j = mix->begin; j < mix->end; j++) {
        for (int64_t i = 0; i < mix->length; i++) {
            float value = mix_element(mix, j, i);
            stream_append(&mix_kernels_plain, stream, (const char *)&value, sizeof value);
        }
    }
}

static void fence(void) {
    /* The stores above are ordinary ones. */
}

const struct mix_kernels mix_kernels_plain = {
    load, store, mix_by_element, stream_lines, stream_mix, fence,
};

static void prepare_filter(struct row_table *table) {
    table->form = 0;
}

static bool stream_nearest(const struct row_table *table, const struct mix *mix,
                           struct stream *streams, int copies) {
    for (int64_t j = mix->begin; j < mix->end; j++) {
        for (int64_t i = 0; i < table->taps->length; i++) {
            float value =
                mix_input(mix, mix_row(mix, 0, mix->taps->first[j]), table->taps->first[i]);
            for (int c = 0; c < copies; c++)
                stream_append(&mix_kernels_plain, &streams[c], (const char *)&value, sizeof value);
        }
    }
    return true;
}

static void prepare_pick(struct row_table *table, int size, int64_t step) {
    (void)size;
    (void)step;
    table->form = 0;
}

static inline void pick_sized(size_t size, const struct taps *taps, const char *in, int64_t step,
                              char *restrict out) {
    static const uint64_t zero;
    for (int64_t j = 0; j < taps->length; j++)
        memcpy(out + j * (int64_t)size,
               taps->count[j] ? in + taps->first[j] * step : (const char *)&zero, size);
}

static void pick(const struct row_table *table, int size, const void *in, int64_t step, void *out) {
    FOR_SIZE(size, pick_sized, table->taps, in, step, out);
}

const struct filter_kernels filter_kernels_plain = {prepare_filter, filter_by_element,
                                                    stream_nearest, prepare_pick, pick};
