#include "kernels/simd/quads.h"
#include "kernels/spatial/rows.h"

enum { L = F32_LANES };

/* A row that is no multiple of the vector ends with a vector that overlaps the one before. */
SIMD_INLINE int64_t block_start(int64_t at, int64_t lanes, int64_t length) {
    return min_i64(at, length - lanes);
}

/* ---- Across rows ---- */

SIMD_INLINE vf32 load_lanes(corelane_dtype dtype, const char *from) {
    return dtype == CORELANE_UINT8     ? vf32_load_u8(from)
           : dtype == CORELANE_INT16   ? vf32_load_i16(from)
           : dtype == CORELANE_UINT16  ? vf32_load_u16(from)
           : dtype == CORELANE_FLOAT64 ? vf32_load_f64(from)
                                       : vf32_load(from);
}

SIMD_INLINE void add_term(corelane_dtype dtype, int size, const struct row_sum *sum, int t,
                          int vectors, int64_t at, vf32 *totals) {
    const char *from = (const char *)sum->rows[t] + at * size;
    vf32 weight = vf32_splat(sum->weights[t]);
    for (int byte = 0; sum->ahead_bytes && byte < vectors * L * size; byte += LINE_BYTES)
        __builtin_prefetch(from + sum->ahead_bytes + byte, 0, 2);
    for (int v = 0; v < vectors; v++) {
        vf32 value = load_lanes(dtype, from + v * L * size);
        totals[v] = t ? vf32_fma(value, weight, totals[v]) : value * weight;
    }
}

/* Does `vectors` vectors from element `at` on, and puts them at `to`. */
SIMD_INLINE void blend_block(corelane_dtype dtype, int size, const struct row_sum *sum, int terms,
                             int vectors, int64_t at, float *to, bool streams) {
    vf32 totals[4];
    add_term(dtype, size, sum, 0, vectors, at, totals);
    for (int t = 1; t < terms; t++)
        add_term(dtype, size, sum, t, vectors, at, totals);
    for (int v = 0; v < vectors; v++)
        streams ? vec_stream(to + v * L, totals[v]) : vf32_store(to + v * L, totals[v]);
}

SIMD_INLINE void blend_terms(corelane_dtype dtype, int size, const struct row_sum *sum, int terms,
                             float *restrict out, int64_t count) {
    int64_t at = 0;
    for (; at + 4 * L <= count; at += 4 * L)
        blend_block(dtype, size, sum, terms, 4, at, out + at, false);
    for (; at < count; at += L) {
        int64_t start = block_start(at, L, count);
        blend_block(dtype, size, sum, terms, 1, start, out + start, false);
    }
}

SIMD_INLINE void blend_typed(corelane_dtype dtype, int size, const struct row_sum *sum, float *out,
                             int64_t count) {
    /* Copies cannot be changed by the stores, so they stay in registers. */
    struct row_sum own = *sum;
    if (own.count == 2) {
        const void *rows[] = {own.rows[0], own.rows[1]};
        float weights[] = {own.weights[0], own.weights[1]};
        blend_terms(dtype, size, &(struct row_sum){rows, weights, 2, own.ahead_bytes}, 2, out,
                    count);
    } else {
        blend_terms(dtype, size, &own, own.count, out, count);
    }
}

static void blend(corelane_dtype dtype, const struct row_sum *sum, float *out, int64_t count) {
    if (count < L)
        row_kernels_plain.blend(dtype, sum, out, count);
    else if (dtype == CORELANE_FLOAT32)
        blend_typed(CORELANE_FLOAT32, 4, sum, out, count);
    else if (dtype == CORELANE_INT16)
        blend_typed(CORELANE_INT16, 2, sum, out, count);
    else if (dtype == CORELANE_UINT16)
        blend_typed(CORELANE_UINT16, 2, sum, out, count);
    else if (dtype == CORELANE_UINT8)
        blend_typed(CORELANE_UINT8, 1, sum, out, count);
    else
        blend_typed(CORELANE_FLOAT64, 8, sum, out, count);
}

/* ---- Changing the type ---- */

/* One channel of an interleaved picture. Returns how many elements it did. */
static int64_t load_channel(const uint8_t *in, int stride, float *out, int64_t count) {
    int64_t at = 0;
#if SIMD_HAS_BYTE_SHUFFLE
    bytes16 index = (bytes16){0} + 128;
    for (int i = 0; i < 4; i++)
        index[4 * i] = (uint8_t)(i * stride);
    for (; (at + L - 4) * stride + 15 <= (count - 1) * stride; at += L) {
        bytes16 quads[L / 4];
        for (int q = 0; q < L / 4; q++)
            quads[q] = bytes16_shuffle(bytes16_load(in + (at + 4 * q) * stride), index);
        vf32_store(out + at, __builtin_convertvector(vi32_from_quads(quads), vf32));
    }
#else
    for (; at < count; at++)
        out[at] = in[at * stride];
#endif
    return at;
}

static void load(corelane_dtype dtype, const void *in, int64_t stride, float *out, int64_t count) {
    if (rows_can_blend(dtype) && stride == (int64_t)corelane_dtype_size(dtype)) {
        blend(dtype, &(struct row_sum){&in, &(float){1}, 1, 0}, out, count);
        return;
    }
    int64_t done = 0;
    if (dtype == CORELANE_UINT8 && stride >= 2 && stride <= 4)
        done = load_channel(in, (int)stride, out, count);
    row_kernels_plain.load(dtype, (const char *)in + done * stride, stride, out + done,
                           count - done);
}

static void store(corelane_dtype dtype, const float *in, void *out, int64_t count) {
    if (dtype != CORELANE_UINT8 || count < L) {
        row_kernels_plain.store(dtype, in, out, count);
        return;
    }
    for (int64_t at = 0; at < count; at += L) {
        int64_t j = block_start(at, L, count);
        vf32 value = vf32_min(vf32_max(vf32_load(in + j), vf32_splat(0)), vf32_splat(255));
        /* Adding 2^23 rounds to the nearest whole number and leaves it in the low bits. */
        vi32_store_u8((uint8_t *)out + j, (vi32)(value + 0x1p23F) & 255);
    }
}

/* ---- Along a row ----
 *
 * A block describes one vector of outputs, all padded with zero weights to the table's width.
 * FORM_PERMUTE: the outputs start within one vector of inputs, so each tap is a load and a permute.
 * FORM_SLIDE: they also start at consecutive inputs, except near the ends, so no permute is needed.
 * FORM_DOT: each output loads its own taps, four at a time, and the groups are summed at the end.
 */
enum { FORM_PLAIN, FORM_PERMUTE, FORM_SLIDE, FORM_DOT, FORM_SHUFFLE };

struct block {
    union {
        vi32 index;       /* counted from the window's start, or for FORM_DOT from the row's */
        int32_t first[L]; /* the same, lane by lane */
    };
    vf32 weights[];
};

struct window {
    int32_t start;
    int32_t is_consecutive;
};

SIMD_INLINE struct block *block_at(const struct row_table *table, int width, int64_t number) {
    return (struct block *)((vf32 *)table->blocks + number * (width + 1));
}

SIMD_INLINE struct window *table_windows(const struct row_table *table) {
    return (struct window *)block_at(table, table->width, (table->taps->length + L - 1) / L);
}

/* Returns false if the outputs start too far apart for the table's form. */
static bool fill_block(const struct row_table *table, int64_t at) {
    const struct taps *taps = table->taps;
    struct block *block = block_at(table, table->width, at / L);
    int64_t j = block_start(at, L, taps->length);
    int32_t start = taps->high - table->width - (L - 1);
    float *weights = memset(block->weights, 0, (size_t)table->width * sizeof(vf32));
    for (int lane = 0; lane < L; lane++, j++) {
        int32_t first = (int32_t)min_i64(taps->first[j], taps->high - table->width);
        block->first[lane] = first;
        start = (int32_t)min_i64(start, first);
        for (int32_t i = 0; i < taps->count[j]; i++) {
            int64_t t = taps->first[j] - first + i;
            int64_t place = table->form == FORM_DOT
                                ? (t / 4 * 4 + lane % 4) * L + lane / 4 * 4 + t % 4
                                : t * L + lane;
            weights[place] = taps->weights[j * taps->stride + i];
        }
    }
    if (table->form == FORM_DOT)
        return true;
    struct window window = {start, true};
    block->index -= start;
    for (int lane = 0; lane < L; lane++)
        window.is_consecutive &= block->first[lane] == lane;
    table_windows(table)[at / L] = window;
    return start >= 0 && !vec_any(block->index >= L);
}

static bool fill_blocks(struct row_table *table, int form, int32_t width) {
    table->form = form;
    table->width = width;
    bool fits = table->taps->length >= L && width > 0 && width <= table->taps->high;
    for (int64_t at = 0; fits && at < table->taps->length; at += L)
        fits = fill_block(table, at);
    return fits;
}

static void prepare_filter(struct row_table *table) {
    int32_t most = table->taps->most;
    if (fill_blocks(table, FORM_PERMUTE, most)) {
        if (most > 2 && table_windows(table)[table->taps->length / L / 2].is_consecutive)
            table->form = FORM_SLIDE;
    } else if (!fill_blocks(table, FORM_DOT, (int32_t)round_up((uint64_t)most, 4))) {
        table->form = FORM_PLAIN;
    }
}

SIMD_INLINE vf32 permute_block(const struct block *block, int width, const float *in) {
    vf32 sum = vf32_load_permuted(in, block->index) * block->weights[0];
    for (int t = 1; t < width; t++)
        sum = vf32_fma(vf32_load_permuted(in + t, block->index), block->weights[t], sum);
    return sum;
}

SIMD_INLINE vf32 slide_block(const struct block *block, int width, const float *in) {
    vf32 even = vf32_load(in) * block->weights[0], odd = {0};
    int t = 1;
    for (; t + 1 < width; t += 2) {
        odd = vf32_fma(vf32_load(in + t), block->weights[t], odd);
        even = vf32_fma(vf32_load(in + t + 1), block->weights[t + 1], even);
    }
    return even + (t < width ? vf32_fma(vf32_load(in + t), block->weights[t], odd) : odd);
}

SIMD_INLINE vf32 dot_block(const struct block *block, int width, const float *in) {
    vf32 sums[4];
    for (int k = 0; k < 4; k++)
        sums[k] = vf32_load_quads(in, block->first + k) * block->weights[k];
    for (int t = 4; t < width; t += 4)
        for (int k = 0; k < 4; k++)
            sums[k] =
                vf32_fma(vf32_load_quads(in + t, block->first + k), block->weights[t + k], sums[k]);
    return vf32_sum_quads(sums[0], sums[1], sums[2], sums[3]);
}

SIMD_INLINE vf32 filter_block(int form, const struct block *block, int width,
                              const struct window *window, const float *in) {
    if (form == FORM_DOT)
        return dot_block(block, width, in);
    if (form == FORM_SLIDE && window->is_consecutive)
        return slide_block(block, width, in + window->start);
    return permute_block(block, width, in + window->start);
}

/* Returns whether the row may hold a NaN, which its total then is too. */
SIMD_INLINE bool filter_blocks(const struct row_table *table, int form, int width, const float *in,
                               float *out) {
    const struct window *window = table_windows(table);
    const vf32 *block = table->blocks;
    float *last = out + table->taps->length - L;
    vf32 total = {0};
    for (; out < last; out += L, block += width + 1, window++) {
        vf32 sum = filter_block(form, (const struct block *)block, width, window, in);
        total += sum;
        vf32_store(out, sum);
    }
    vf32 sum = filter_block(form, (const struct block *)block, width, window, in);
    vf32_store(last, sum);
    return vec_any(~(total + sum <= __builtin_inff()));
}

static void filter(const struct row_table *table, const float *in, float *out) {
    int width = table->width;
    bool has_nan = false;
    if (table->form == FORM_PLAIN)
        row_kernels_plain.filter(table, in, out);
    else if (table->form == FORM_SLIDE)
        has_nan = filter_blocks(table, FORM_SLIDE, width, in, out);
    else if (table->form == FORM_DOT)
        has_nan = width == 4   ? filter_blocks(table, FORM_DOT, 4, in, out)
                  : width == 8 ? filter_blocks(table, FORM_DOT, 8, in, out)
                               : filter_blocks(table, FORM_DOT, width, in, out);
    else
        has_nan = width == 1   ? filter_blocks(table, FORM_PERMUTE, 1, in, out)
                  : width == 2 ? filter_blocks(table, FORM_PERMUTE, 2, in, out)
                  : width == 4 ? filter_blocks(table, FORM_PERMUTE, 4, in, out)
                               : filter_blocks(table, FORM_PERMUTE, width, in, out);
    /* A padding tap turns a neighbour's NaN or infinity into NaN, so those are done again. */
    for (int64_t j = 0; has_nan && j < table->taps->length; j++)
        if (__builtin_isnan(out[j]))
            out[j] = taps_apply(table->taps, in, j);
}

#if SIMD_HAS_BYTE_SHUFFLE
/* Sixteen bytes of output are gathered by as many of these as the table is wide. Each takes what it
 * can from the sixteen bytes of input at `start`. */
struct shuffle {
    uint8_t index[16];
    int32_t start;
};
enum { NO_BYTE = 128, MAX_SHUFFLES = 4 };

/* Returns false if the outputs from j on are spread over more input than the shuffles reach. */
static bool fill_shuffles(const struct row_table *table, int size, int64_t stride, int64_t j,
                          struct shuffle *shuffles) {
    const struct taps *taps = table->taps;
    int lanes = 16 / size;
    uint32_t waiting = 0;
    for (int lane = 0; lane < lanes; lane++)
        waiting |= (uint32_t)taps->count[j + lane] << lane;
    for (struct shuffle *shuffle = shuffles; shuffle < shuffles + table->width; shuffle++) {
        int64_t start = (taps->high - 1) * stride + size - 16;
        for (int lane = 0; lane < lanes; lane++)
            if (waiting >> lane & 1)
                start = min_i64(start, taps->first[j + lane] * stride);
        shuffle->start = (int32_t)start;
        memset(shuffle->index, NO_BYTE, sizeof shuffle->index);
        for (int lane = 0; lane < lanes; lane++) {
            int64_t index = taps->first[j + lane] * stride - start;
            if (!(waiting >> lane & 1) || index + size > 16)
                continue;
            waiting &= ~(1U << lane);
            for (int byte = 0; byte < size; byte++)
                shuffle->index[lane * size + byte] = (uint8_t)(index + byte);
        }
    }
    return !waiting;
}

static void prepare_pick(struct row_table *table, int size, int64_t stride) {
    int64_t length = table->taps->length, bytes = (table->taps->high - 1) * stride + size;
    int64_t lanes = 16 / size, most = min_i64(lanes / 2, MAX_SHUFFLES);
    table->form = FORM_PLAIN;
    if (length < lanes || bytes < 16 || bytes > INT32_MAX)
        return;
    for (table->width = 1; table->width <= most; table->width++) {
        struct shuffle *shuffles = table->blocks;
        bool fits = true;
        for (int64_t at = 0; fits && at < length; at += lanes, shuffles += table->width)
            fits = fill_shuffles(table, size, stride, block_start(at, lanes, length), shuffles);
        if (fits) {
            table->form = FORM_SHUFFLE;
            return;
        }
    }
}

SIMD_INLINE void shuffle_row(const struct shuffle *shuffle, int width, const char *in, char *out,
                             int64_t bytes) {
    for (int64_t at = 0; at < bytes; at += 16) {
        bytes16 v = {0};
        for (int i = 0; i < width; i++, shuffle++)
            v |= bytes16_shuffle(bytes16_load(in + shuffle->start), bytes16_load(shuffle->index));
        memcpy(out + block_start(at, 16, bytes), &v, sizeof v);
    }
}

static void pick(const struct row_table *table, int size, const void *in, int64_t stride,
                 void *out) {
    if (table->form == FORM_PLAIN)
        row_kernels_plain.pick(table, size, in, stride, out);
    else if (table->width == 1)
        shuffle_row(table->blocks, 1, in, out, table->taps->length * size);
    else
        shuffle_row(table->blocks, table->width, in, out, table->taps->length * size);
}
#else
static void prepare_pick(struct row_table *table, int size, int64_t stride) {
    row_kernels_plain.prepare_pick(table, size, stride);
}

static void pick(const struct row_table *table, int size, const void *in, int64_t stride,
                 void *out) {
    row_kernels_plain.pick(table, size, in, stride, out);
}
#endif

/* ---- Leaving the caches ---- */

static void stream(void *out, const void *in, int64_t lines) {
    for (int64_t line = 0; line < lines; line++)
        for (int64_t byte = line * LINE_BYTES, v = 0; v < LINE_BYTES / VEC_BYTES; v++)
            vec_stream((char *)out + byte + v * VEC_BYTES,
                       vf32_load((const char *)in + byte + v * VEC_BYTES));
}

SIMD_INLINE void stream_terms(const struct row_sum *sum, int terms, float *out, int64_t count,
                              float *ends) {
    enum { LINE = LINE_BYTES / sizeof(float), VECTORS = LINE / L };
    blend_block(CORELANE_FLOAT32, 4, sum, terms, VECTORS, 0, ends, false);
    blend_block(CORELANE_FLOAT32, 4, sum, terms, VECTORS, count - LINE, ends + LINE, false);
    for (int64_t at = bytes_to_line(out) / 4; at + LINE <= count; at += LINE)
        blend_block(CORELANE_FLOAT32, 4, sum, terms, VECTORS, at, out + at, true);
}

static void stream_blend(const struct row_sum *sum, float *out, int64_t count, float *ends) {
    if (sum->count == 2) {
        const void *rows[] = {sum->rows[0], sum->rows[1]};
        float weights[] = {sum->weights[0], sum->weights[1]};
        stream_terms(&(struct row_sum){rows, weights}, 2, out, count, ends);
    } else {
        stream_terms(&(struct row_sum){sum->rows, sum->weights}, sum->count, out, count, ends);
    }
}

static void fence(void) {
    vec_stream_fence();
}

const struct row_kernels SIMD_NAME(row_kernels) = {
    load, store, blend, prepare_filter, filter, prepare_pick, pick, stream, stream_blend, fence,
};
