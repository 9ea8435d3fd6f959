/* The loops across rows. */
#include "kernels/simd/quads.h"
#include "kernels/spatial/rows.h"

enum { L = F32_LANES, LINE_VECTORS = LINE_FLOATS / L };

/* Sums of up to this many terms have loops of their own, which keep the terms in registers. */
enum { FEW = 4 };

struct terms {
    const struct mix *mix;
    struct reach reach;
    int few; /* how many of the next two are set; 0 for a sum of any size */
    const char *rows[FEW];
    vf32 weights[FEW];
    int64_t ahead_bytes;
};

SIMD_INLINE struct terms terms_of(const struct mix *mix, struct reach reach, int few) {
    struct terms terms = {mix, reach, few, .ahead_bytes = mix->ahead_bytes};
    for (int i = 0, plane = 0, t = 0; i < few; i++) {
        terms.rows[i] = mix_row(mix, plane, reach.first + t);
        terms.weights[i] = vf32_splat(mix->plane_weights[plane] * reach.weights[t]);
        plane += ++t == reach.count;
        t = t == reach.count ? 0 : t;
    }
    return terms;
}

/* Calls an inline function with the terms of output j, whose `few` is then a constant. */
#define WITH_TERMS(mix, j, function, ...)                                                          \
    do {                                                                                           \
        struct reach reach = mix_reach(mix, j);                                                    \
        int64_t count = (int64_t)(mix)->planes * reach.count;                                      \
        count == 1   ? function(terms_of(mix, reach, 1), __VA_ARGS__)                              \
        : count == 2 ? function(terms_of(mix, reach, 2), __VA_ARGS__)                              \
        : count == 3 ? function(terms_of(mix, reach, 3), __VA_ARGS__)                              \
        : count == 4 ? function(terms_of(mix, reach, 4), __VA_ARGS__)                              \
                     : function(terms_of(mix, reach, 0), __VA_ARGS__);                             \
    } while (0)

SIMD_INLINE int64_t size_of(corelane_dtype dtype) {
    return dtype == CORELANE_UINT8                               ? 1
           : dtype == CORELANE_INT16 || dtype == CORELANE_UINT16 ? 2
           : dtype == CORELANE_FLOAT64                           ? 8
                                                                 : 4;
}

SIMD_INLINE vf32 load_lanes(corelane_dtype dtype, const char *from) {
    return dtype == CORELANE_UINT8     ? vf32_load_u8(from)
           : dtype == CORELANE_INT16   ? vf32_load_i16(from)
           : dtype == CORELANE_UINT16  ? vf32_load_u16(from)
           : dtype == CORELANE_INT32   ? __builtin_convertvector(vi32_load(from), vf32)
           : dtype == CORELANE_FLOAT64 ? vf32_load_f64(from)
                                       : vf32_load(from);
}

SIMD_INLINE void add_term(corelane_dtype dtype, const char *from, vf32 weight, int64_t ahead_bytes,
                          int vectors, vf32 *totals) {
    int64_t vector_bytes = L * size_of(dtype);
    for (int64_t byte = 0; ahead_bytes && byte < vectors * vector_bytes; byte += LINE_BYTES)
        __builtin_prefetch(from + ahead_bytes + byte, 0, 3);
    for (int v = 0; v < vectors; v++)
        totals[v] = vf32_fma(load_lanes(dtype, from + v * vector_bytes), weight, totals[v]);
}

/* Sums `vectors` vectors from element `at` on. Starting from -0 keeps the sign of a zero. */
SIMD_INLINE void sum_terms(const struct terms *terms, corelane_dtype dtype, int64_t at, int vectors,
                           vf32 *totals) {
    const struct mix *mix = terms->mix;
    int64_t offset = at * size_of(dtype);
    bool is_empty = !terms->few && !(mix->planes && terms->reach.count);
    for (int v = 0; v < vectors; v++)
        totals[v] = vf32_splat(is_empty ? 0 : -0.0F);
    for (int i = 0; i < terms->few; i++)
        add_term(dtype, terms->rows[i] + offset, terms->weights[i], terms->ahead_bytes, vectors,
                 totals);
    for (int plane = 0; !terms->few && plane < mix->planes; plane++)
        for (int t = 0; t < terms->reach.count; t++)
            add_term(dtype, mix_row(mix, plane, terms->reach.first + t) + offset,
                     vf32_splat(mix->plane_weights[plane] * terms->reach.weights[t]),
                     terms->ahead_bytes, vectors, totals);
}

SIMD_INLINE void mix_block(const struct terms *terms, corelane_dtype dtype, int64_t at, int vectors,
                           float *out) {
    vf32 totals[4];
    sum_terms(terms, dtype, at, vectors, totals);
    for (int64_t v = 0; v < vectors; v++)
        vf32_store(out + at + v * L, totals[v]);
}

SIMD_INLINE void mix_one(struct terms terms, corelane_dtype dtype, int64_t length, float *out) {
    int64_t at = 0;
    for (; length - at >= (int64_t)4 * L; at += (int64_t)4 * L)
        mix_block(&terms, dtype, at, 4, out);
    if (!terms.few && length - at >= (int64_t)2 * L) {
        mix_block(&terms, dtype, at, 2, out);
        at += (int64_t)2 * L;
    }
    for (; at < length; at += L)
        mix_block(&terms, dtype, block_start(at, L, length), 1, out);
}

/* The mix is a copy, which the stores cannot change. */
SIMD_INLINE void mix_typed(corelane_dtype dtype, struct mix mix, char *out, int64_t out_stride) {
    for (int64_t j = mix.begin; j < mix.end; j++, out += out_stride)
        WITH_TERMS(&mix, j, mix_one, dtype, mix.length, (float *)out);
}

static void mix_rows(const struct mix *mix, char *out, int64_t out_stride) {
    if (mix->length < L)
        mix_by_element(mix, out, out_stride);
    else if (mix->dtype == CORELANE_FLOAT32)
        mix_typed(CORELANE_FLOAT32, *mix, out, out_stride);
    else if (mix->dtype == CORELANE_INT16)
        mix_typed(CORELANE_INT16, *mix, out, out_stride);
    else if (mix->dtype == CORELANE_UINT16)
        mix_typed(CORELANE_UINT16, *mix, out, out_stride);
    else if (mix->dtype == CORELANE_UINT8)
        mix_typed(CORELANE_UINT8, *mix, out, out_stride);
    else if (mix->dtype == CORELANE_INT32)
        mix_typed(CORELANE_INT32, *mix, out, out_stride);
    else
        mix_typed(CORELANE_FLOAT64, *mix, out, out_stride);
}

/* ---- Changing the type ---- */

#if SIMD_HAS_BYTE_SHUFFLE
/* Widens `vectors` vectors of one channel of an interleaved picture, from pixel j on. The loads
 * start at byte `start`. A permute brings each four pixels to their own quad, for a byte shuffle.
 */
SIMD_INLINE void widen_pixels(struct rows rows, int32_t step, int64_t j, int64_t start,
                              int64_t vectors) {
    vi32 lane = vi32_lane_numbers(), byte = lane * step + (int32_t)(j * step - start);
    vi32 word = (byte - (lane & 3) * step) >> 2, words = (word + (lane & 3)) & (L - 1);
    vi32 bytes = (byte - word * 4) | (int32_t)0x80808000;
    for (; rows.count > 0; rows.count--, rows.in += rows.in_stride, rows.out += rows.out_stride) {
        for (int64_t at = 0; at < vectors * L; at += L) {
            const char *in = rows.in + start + at * step;
            vu8 pixels = vu8_shuffle((vu8)vf32_permute(vf32_load_once(in), words), (vu8)bytes);
            vf32_store((float *)rows.out + j + at, __builtin_convertvector((vi32)pixels, vf32));
        }
    }
}

static void load_channel(const struct rows *rows, int32_t step, int64_t length) {
    int64_t last_start = (length - 1) * step + 1 - VEC_BYTES;
    int64_t vectors = last_start / ((int64_t)L * step) + 1;
    widen_pixels(*rows, step, 0, 0, vectors);
    for (int64_t at = vectors * L; at < length; at += L)
        widen_pixels(*rows, step, block_start(at, L, length), last_start, 1);
}
#endif

static void load(corelane_dtype dtype, const struct rows *rows, int64_t step, int64_t length) {
    if (rows_can_mix(dtype) && step == size_of(dtype)) {
        struct mix mix = mix_of_rows(dtype, rows, length);
        mix_rows(&mix, rows->out, rows->out_stride);
#if SIMD_HAS_BYTE_SHUFFLE
    } else if (dtype == CORELANE_UINT8 && step <= 4 && (length - 1) * step >= VEC_BYTES) {
        load_channel(rows, (int32_t)step, length);
#endif
    } else {
        mix_kernels_plain.load(dtype, rows, step, length);
    }
}

static void store(corelane_dtype dtype, const float *in, void *out, int64_t count) {
    if (dtype != CORELANE_UINT8 || count < L) {
        mix_kernels_plain.store(dtype, in, out, count);
        return;
    }
    for (int64_t at = 0; at < count; at += L) {
        int64_t j = block_start(at, L, count);
        vf32 value = vf32_min(vf32_max(vf32_load(in + j), vf32_splat(0)), vf32_splat(255));
        /* Adding 2^23 rounds to the nearest whole number and leaves it in the low bits. */
        vi32_store_u8((uint8_t *)out + j, (vi32)(value + 0x1p23F) & 255);
    }
}

/* ---- Leaving the caches ---- */

static void stream_lines(void *out, const void *in, int64_t lines) {
    for (int64_t byte = 0; byte < lines * LINE_BYTES; byte += VEC_BYTES)
        vec_stream((char *)out + byte, vf32_load((const char *)in + byte));
}

/* Sums the line's worth that starts `lead` elements before `at`. A vector as wide as a line would
 * cross two on every load, so it is loaded at `at` and joined to the one `before`. */
SIMD_INLINE void sum_line(const struct terms *terms, int64_t at, int32_t lead, vf32 *before,
                          vf32 *line) {
    if (LINE_VECTORS > 1) {
        sum_terms(terms, CORELANE_FLOAT32, at - lead, LINE_VECTORS, line);
        return;
    }
    vf32 sum;
    sum_terms(terms, CORELANE_FLOAT32, at, 1, &sum);
    *line = vf32_permute_two(*before, sum, vi32_lane_numbers() + (L - lead));
    *before = sum;
}

/* A stream, while it is held in registers. */
struct held_stream {
    vf32 line[LINE_VECTORS];
    float *at;
};

SIMD_INLINE void stream_one(struct terms terms, int64_t length, struct held_stream *held,
                            struct stream *stream) {
    int32_t lead = (int32_t)(bytes_into_line(held->at) / 4);
    float *out = held->at - lead;
    vf32 before = {0}, head[LINE_VECTORS], *line = held->line;
    terms.ahead_bytes = 0;
    sum_line(&terms, 0, lead, &before, head);
    for (int32_t v = 0; v < LINE_VECTORS; v++)
        line[v] = vf32_select(vi32_lane_numbers() < lead - v * L, line[v], head[v]);
    int64_t at = 0;
    if (__builtin_expect((char *)out < stream->start, false)) {
        for (int64_t v = 0; v < LINE_VECTORS; v++)
            ((vf32 *)stream->waiting)[v] = line[v];
        for (char *byte = stream->start; byte < (char *)(out + LINE_FLOATS); byte++)
            *byte = stream->waiting[byte - (char *)out];
        sum_line(&terms, at += LINE_FLOATS, lead, &before, line);
    }
    for (int64_t last = length + lead - LINE_FLOATS; at <= last;) {
        for (int64_t v = 0; v < LINE_VECTORS; v++)
            vec_stream(out + at + v * L, line[v]);
        sum_line(&terms, at += LINE_FLOATS, lead, &before, line);
    }
    held->at += length;
}

static void stream_mix(const struct mix *shared, struct stream *stream, struct fetch fetch) {
    struct mix mix = *shared;
    struct held_stream held = {.at = (float *)stream->at};
    for (int64_t v = 0; v < LINE_VECTORS; v++)
        held.line[v] = ((vf32 *)stream->waiting)[v];
    for (int64_t j = mix.begin; j < mix.end; j++) {
        for (int64_t line = 0; line < fetch.lines; line++, fetch.at += LINE_BYTES)
            __builtin_prefetch(fetch.at, 0, 2);
        WITH_TERMS(&mix, j, stream_one, mix.length, &held, stream);
    }
    for (int64_t v = 0; v < LINE_VECTORS; v++)
        ((vf32 *)stream->waiting)[v] = held.line[v];
    stream->at = (char *)held.at;
}

static void fence(void) {
    vec_stream_fence();
}

const struct mix_kernels SIMD_NAME(mix_kernels) = {
    load, store, mix_rows, stream_lines, stream_mix, fence,
};
