/* The inner loops of separable resampling, each over a few rows. They touch no byte beyond a row
 * unless they say so, and an output never overlaps an input. Every loop of an instruction set adds
 * an output's terms in the same order, so its bytes do not depend on the row that it is part of. */
#pragma once

#include "kernels/simd/isa.h"
#include "kernels/spatial/stream.h"
#include "kernels/spatial/taps.h"

#define LINE_FLOATS (LINE_BYTES / 4)

/* Calls an inline function with an element's size as a constant. */
#define FOR_SIZE(size, function, ...)                                                              \
    ((size) == 1   ? function(1, __VA_ARGS__)                                                      \
     : (size) == 2 ? function(2, __VA_ARGS__)                                                      \
     : (size) == 4 ? function(4, __VA_ARGS__)                                                      \
                   : function(8, __VA_ARGS__))

/* Rows that each give one row of output. Strides are in bytes. */
struct rows {
    const char *in;
    char *out;
    int64_t in_stride, out_stride, count;
    int64_t ahead_bytes; /* from each input to one that is needed soon, or 0 */
};

/* Rows shorter than a vector are done one element at a time, so short rows get narrower vectors.
 * These two sets round alike. */
static inline enum isa isa_for_rows(int64_t length) {
    enum isa isa = isa_current();
    return isa == ISA_AVX512 && length < 32 ? ISA_AVX2 : isa;
}

/* ---- Across rows ---- */

/* Row j of a mix is the sum, over the planes and over the input rows that `taps` gives output j,
 * of that row times both weights. */
struct mix {
    corelane_dtype dtype; /* one for which rows_can_mix holds */
    int64_t length;       /* of every row, whose elements are adjacent */
    const char *origin;   /* row 0 of the first plane */
    int64_t plane_stride, row_stride;
    int64_t row_mask; /* input row y is stored as row y & row_mask */
    const float *plane_weights;
    int planes;
    const struct taps *taps; /* NULL: output j has input row j alone */
    int64_t begin, end;      /* the outputs to make */
    int64_t ahead_bytes;
};

/* Input to bring to the second cache, `lines` for each row that is streamed. Memory serves reads
 * and writes together faster than in turns. */
struct fetch {
    const char *at;
    int64_t lines;
};

/* What stream_mix may read before and after each row. */
#define STREAM_MARGIN_BYTES ((int64_t)2 * LINE_BYTES)

struct mix_kernels {
    /* Converts elements of any type, `step` bytes apart, to floats. */
    void (*load)(corelane_dtype dtype, const struct rows *rows, int64_t step, int64_t length);
    /* Converts to any type. Integers are rounded to nearest and saturated, and NaN becomes 0. */
    void (*store)(corelane_dtype dtype, const float *in, void *out, int64_t count);
    void (*mix)(const struct mix *mix, char *out, int64_t out_stride);

    /* Copies whole lines to an aligned address, past the caches. `fence` publishes them. */
    void (*stream)(void *out, const void *in, int64_t lines);
    /* Appends a mix of float rows, which are at least a line long. */
    void (*stream_mix)(const struct mix *mix, struct stream *stream, struct fetch fetch);
    void (*fence)(void);
};
ISA_DECLARE(mix_kernels)

static inline bool rows_can_mix(corelane_dtype dtype) {
    return dtype == CORELANE_UINT8 || dtype == CORELANE_INT16 || dtype == CORELANE_UINT16 ||
           dtype == CORELANE_INT32 || dtype == CORELANE_FLOAT32 || dtype == CORELANE_FLOAT64;
}

/* A mix that only converts the rows. */
static inline struct mix mix_of_rows(corelane_dtype dtype, const struct rows *rows,
                                     int64_t length) {
    static const float one = 1;
    return (struct mix){.dtype = dtype,
                        .length = length,
                        .origin = rows->in,
                        .row_stride = rows->in_stride,
                        .row_mask = -1,
                        .plane_weights = &one,
                        .planes = 1,
                        .end = rows->count,
                        .ahead_bytes = rows->ahead_bytes};
}

/* The input rows of one output of a mix. */
struct reach {
    int64_t first;
    int count;
    const float *weights;
};

static inline struct reach mix_reach(const struct mix *mix, int64_t j) {
    static const float one = 1;
    const struct taps *taps = mix->taps;
    return taps ? (struct reach){taps->first[j], taps->count[j], taps->weights + j * taps->stride}
                : (struct reach){j, 1, &one};
}

static inline const char *mix_row(const struct mix *mix, int plane, int64_t y) {
    return mix->origin + plane * mix->plane_stride + (y & mix->row_mask) * mix->row_stride;
}

/* a * b + c, rounded as the vectors of the instruction set that this file is compiled for round it.
 */
static inline float add_product(float a, float b, float c) {
#if defined(SIMD_HAS_FMA) && SIMD_HAS_FMA
    return __builtin_fmaf(a, b, c);
#else
    return a * b + c;
#endif
}

static inline float mix_input(const struct mix *mix, const void *row, int64_t i) {
    return mix->dtype == CORELANE_UINT8     ? (float)((const uint8_t *)row)[i]
           : mix->dtype == CORELANE_INT16   ? (float)((const int16_t *)row)[i]
           : mix->dtype == CORELANE_UINT16  ? (float)((const uint16_t *)row)[i]
           : mix->dtype == CORELANE_INT32   ? (float)((const int32_t *)row)[i]
           : mix->dtype == CORELANE_FLOAT64 ? (float)((const double *)row)[i]
                                            : ((const float *)row)[i];
}

/* Element i of output j of a mix. */
static inline float mix_element(const struct mix *mix, int64_t j, int64_t i) {
    struct reach reach = mix_reach(mix, j);
    float total = mix->planes && reach.count ? -0.0F : 0;
    for (int plane = 0; plane < mix->planes; plane++)
        for (int t = 0; t < reach.count; t++)
            total = add_product(mix_input(mix, mix_row(mix, plane, reach.first + t), i),
                                mix->plane_weights[plane] * reach.weights[t], total);
    return total;
}

static inline void mix_by_element(const struct mix *mix, char *out, int64_t out_stride) {
    for (int64_t j = mix->begin; j < mix->end; j++, out += out_stride)
        for (int64_t i = 0; i < mix->length; i++)
            ((float *)out)[i] = mix_element(mix, j, i);
}

/* ---- Along a row ---- */

/* A row's table, rearranged for the vectors of one instruction set. */
struct row_table {
    const struct taps *taps; /* rebased, so the row has `high` elements */
    /* What each sum starts from, and ends by adding. It is -0 if the table only picks, which keeps
     * a zero's sign. With +0, the taps of weight zero that pad a vector cannot change a sum's. */
    float zero;
    int form;      /* which loop suits it; 0 is the plain one */
    int32_t width; /* taps that the loop reads for every output */
    void *blocks;  /* row_table_bytes, aligned to LINE_BYTES */
};

/* Enough for any instruction set. */
static inline size_t row_table_bytes(int64_t length, int32_t width) {
    return (size_t)(length + 64) * (size_t)(width + 6) * sizeof(float);
}

struct filter_kernels {
    /* Applies a table along rows of floats. */
    void (*prepare_filter)(struct row_table *table);
    void (*filter)(const struct row_table *table, const struct rows *rows);
    /* Filters the rows of a mix of float32 or float64, and appends them to each of the streams.
     * Every output of both tables is one input, unchanged. It may decline by returning false. */
    bool (*stream_nearest)(const struct row_table *table, const struct mix *mix,
                           struct stream *streams, int copies);
    /* A filter for one row and a table with no count above 1, moving elements of `size` bytes,
     * `step` bytes apart, unchanged. */
    void (*prepare_pick)(struct row_table *table, int size, int64_t step);
    void (*pick)(const struct row_table *table, int size, const void *in, int64_t step, void *out);
};
ISA_DECLARE(filter_kernels)

/* One output of a table, from its own inputs alone. */
static inline float row_table_apply(const struct row_table *table, const float *in, int64_t j) {
    const struct taps *taps = table->taps;
    const float *weights = taps->weights + j * taps->stride;
    float sum = table->zero;
    for (int32_t t = 0; t < taps->count[j]; t++)
        sum = add_product(in[taps->first[j] + t], weights[t], sum);
    return sum + table->zero;
}

static inline void filter_by_element(const struct row_table *table, const struct rows *rows) {
    for (int64_t row = 0; row < rows->count; row++) {
        const float *in = (const float *)(rows->in + row * rows->in_stride);
        float *out = (float *)(rows->out + row * rows->out_stride);
        for (int64_t j = 0; j < table->taps->length; j++)
            out[j] = row_table_apply(table, in, j);
    }
}

/* A row that is no multiple of the vector ends with a vector that overlaps the one before. */
static inline int64_t block_start(int64_t at, int64_t lanes, int64_t length) {
    return min_i64(at, length - lanes);
}
