/* The loops along a row.
 *
 * A block describes one vector of outputs, all padded with zero weights to the table's width. It is
 * applied to every row before the next is, so that it stays in registers.
 *
 * FORM_WINDOW_N: all its inputs lie in N vectors, which are loaded once and permuted for each tap.
 * FORM_SLIDE: its outputs start within one vector, so each tap is a load, and a permute unless they
 *     start at consecutive inputs.
 * FORM_DOT: each output loads its own taps, four at a time, and each four outputs are transposed.
 * FORM_COPY: stands for that in a table that only picks, where a padding tap would turn -0 into 0.
 */
#include "kernels/simd/quads.h"
#include "kernels/spatial/rows.h"

enum { L = F32_LANES };
enum {
    FORM_PLAIN,
    FORM_WINDOW_1,
    FORM_WINDOW_2,
    FORM_WINDOW_3,
    FORM_WINDOW_4,
    FORM_SLIDE,
    FORM_DOT,
    FORM_COPY,
    FORM_SHUFFLE
};

/* Wider windows pay only where one instruction permutes two vectors. */
enum { WIDEST_WINDOW = L == 16 ? FORM_WINDOW_4 : L == 8 ? FORM_WINDOW_2 : FORM_WINDOW_1 };
enum { FEW = 4 }; /* the most taps whose weights are held in registers */

struct tap_block {
    union {
        vi32 index;       /* counted from the window's start, or for FORM_DOT from the row's */
        int32_t first[L]; /* the same, lane by lane */
    };
    vf32 weights[];
};

struct block_window {
    int32_t start;
    int32_t is_consecutive;
};

SIMD_INLINE struct tap_block *block_at(const struct row_table *table, int64_t number) {
    return (struct tap_block *)((vf32 *)table->blocks + number * (table->width + 1));
}

SIMD_INLINE struct block_window *table_windows(const struct row_table *table) {
    return (struct block_window *)block_at(table, (table->taps->length + L - 1) / L);
}

/* The input where output j starts once it is padded to `width` taps. */
static int32_t padded_first(const struct taps *taps, int64_t j, int32_t width) {
    return (int32_t)min_i64(taps->first[j], taps->high - width);
}

/* How far apart the outputs of one block start, at most. */
static int32_t widest_spread(const struct taps *taps) {
    int64_t spread = 0;
    for (int64_t at = 0; at < taps->length; at += L) {
        int64_t low = INT32_MAX, high = 0, j = block_start(at, L, taps->length);
        for (int lane = 0; lane < L; lane++) {
            low = min_i64(low, padded_first(taps, j + lane, taps->most));
            high = max_i64(high, padded_first(taps, j + lane, taps->most));
        }
        spread = max_i64(spread, high - low);
    }
    return (int32_t)spread;
}

static int choose_form(const struct taps *taps) {
    if (taps->length < L || taps->most == 0)
        return FORM_PLAIN;
    int32_t spread = widest_spread(taps), vectors = (spread + taps->most + L - 1) / L;
    bool can_slide = spread < L && taps->most + L - 1 <= taps->high;
    bool slides_faster = can_slide && vectors > (L == 16 ? 2 : 1);
    if (vectors <= WIDEST_WINDOW && vectors * L <= taps->high && !slides_faster)
        return vectors;
    if (can_slide)
        return FORM_SLIDE;
    return (int64_t)round_up((uint64_t)taps->most, 4) <= taps->high ? FORM_DOT : FORM_PLAIN;
}

static void fill_block(const struct row_table *table, int64_t at) {
    const struct taps *taps = table->taps;
    struct tap_block *block = block_at(table, at / L);
    int64_t j = block_start(at, L, taps->length);
    int32_t start =
        taps->high - (table->form == FORM_SLIDE ? table->width + L - 1 : table->form * L);
    float *weights = memset(block->weights, 0, (size_t)table->width * sizeof(vf32));
    for (int64_t lane = 0; lane < L; lane++, j++) {
        int32_t first = padded_first(taps, j, table->width);
        block->first[lane] = first;
        start = (int32_t)min_i64(start, first);
        for (int32_t i = 0; i < taps->count[j]; i++) {
            int64_t t = taps->first[j] - first + i;
            weights[t * L + lane] = taps->weights[j * taps->stride + i];
        }
    }
    if (table->form == FORM_DOT)
        start = 0;
    block->index -= start;
    table_windows(table)[at / L] =
        (struct block_window){start, !vec_any(block->index != vi32_lane_numbers())};
}

static void prepare_filter(struct row_table *table) {
    table->form = choose_form(table->taps);
    if (table->form == FORM_DOT && __builtin_signbit(table->zero)) {
        table->form = FORM_COPY;
        return;
    }
    table->width = (int32_t)round_up((uint64_t)table->taps->most, table->form == FORM_DOT ? 4 : 1);
    for (int64_t at = 0; table->form != FORM_PLAIN && at < table->taps->length; at += L)
        fill_block(table, at);
}

SIMD_INLINE vf32 from_window(const vf32 *window, int vectors, vi32 index) {
    if (vectors == 1)
        return vf32_permute(window[0], index);
    vf32 low = vf32_permute_two(window[0], window[1], index);
    if (vectors == 2)
        return low;
    vf32 high = vectors == 3 ? vf32_permute(window[2], index)
                             : vf32_permute_two(window[2], window[3], index);
    return vf32_select(index < 2 * L, low, high);
}

SIMD_INLINE vf32 window_sum(int vectors, vi32 index, const vf32 *weights, int width,
                            const float *in, vf32 sum) {
    vf32 window[FORM_WINDOW_4];
    for (int64_t v = 0; v < vectors; v++)
        window[v] = vf32_load_once(in + v * L);
    for (int t = 0; t < width; t++)
        sum = vf32_fma(from_window(window, vectors, index + t), weights[t], sum);
    return sum;
}

SIMD_INLINE vf32 permuted_sum(vi32 index, const vf32 *weights, int width, const float *in,
                              vf32 sum) {
    for (int t = 0; t < width; t++)
        sum = vf32_fma(vf32_permute(vf32_load_once(in + t), index), weights[t], sum);
    return sum;
}

SIMD_INLINE vf32 consecutive_sum(const vf32 *weights, int width, const float *in, vf32 sum) {
    for (int t = 0; t < width; t++)
        sum = vf32_fma(vf32_load(in + t), weights[t], sum);
    return sum;
}

SIMD_INLINE vf32 dot_sum(const int32_t *first, const vf32 *weights, int width, const float *in,
                         vf32 sum) {
    for (int t = 0; t < width; t += 4) {
        vf32 taps[4];
        for (int k = 0; k < 4; k++)
            taps[k] = vf32_load_quads(in + t, first + k);
        vf32_transpose_quads(taps);
        for (int k = 0; k < 4; k++)
            sum = vf32_fma(taps[k], weights[t + k], sum);
    }
    return sum;
}

/* Makes one vector of each row. The result is a zero, of either sign, where all are finite. */
SIMD_INLINE vi32 filter_block(int form, int width, bool is_few, const struct tap_block *block,
                              struct block_window window, vf32 zero, struct rows rows) {
    vf32 held[FEW];
    for (int t = 0; is_few && t < width; t++)
        held[t] = block->weights[t];
    const vf32 *weights = is_few ? held : block->weights;
    vi32 index = block->index, marks = {0};
    const char *from = rows.in + window.start * (int64_t)sizeof(float);
    for (; rows.count > 0; rows.count--, from += rows.in_stride, rows.out += rows.out_stride) {
        const float *in = (const float *)from;
        if (rows.ahead_bytes)
            __builtin_prefetch(from + rows.ahead_bytes);
        vf32 sum = form == FORM_DOT        ? dot_sum(block->first, weights, width, in, zero)
                   : form != FORM_SLIDE    ? window_sum(form, index, weights, width, in, zero)
                   : window.is_consecutive ? consecutive_sum(weights, width, in, zero)
                                           : permuted_sum(index, weights, width, in, zero);
        marks |= (vi32)(sum * 0);
        vf32_store(rows.out, sum + zero);
    }
    return marks;
}

/* Returns whether every output is finite. `few` is the table's width as a constant, or 0. */
SIMD_INLINE bool filter_blocks(const struct row_table *table, int form, int few, struct rows rows) {
    const struct block_window *window = table_windows(table);
    const vf32 *block = table->blocks;
    int width = few ? few : table->width;
    int64_t length = table->taps->length;
    char *out = rows.out;
    vf32 zero = vf32_splat(table->zero);
    vi32 marks = {0};
    for (int64_t at = 0; at < length; at += L, block += width + 1, window++) {
        rows.out = out + block_start(at, L, length) * (int64_t)sizeof(float);
        marks |=
            filter_block(form, width, few, (const struct tap_block *)block, *window, zero, rows);
    }
    return !vec_any((marks & INT32_MAX) != 0);
}

SIMD_INLINE bool filter_windows(const struct row_table *table, int form, const struct rows *rows) {
    return table->width == 1   ? filter_blocks(table, form, 1, *rows)
           : table->width == 2 ? filter_blocks(table, form, 2, *rows)
           : table->width == 3 ? filter_blocks(table, form, 3, *rows)
           : table->width == 4 ? filter_blocks(table, form, 4, *rows)
                               : filter_blocks(table, form, 0, *rows);
}

static bool filter_vectors(const struct row_table *table, const struct rows *rows) {
    if (table->form == FORM_WINDOW_1)
        return filter_windows(table, FORM_WINDOW_1, rows);
    if (L >= 8 && table->form == FORM_WINDOW_2)
        return filter_windows(table, FORM_WINDOW_2, rows);
    if (L == 16 && table->form == FORM_WINDOW_3)
        return filter_windows(table, FORM_WINDOW_3, rows);
    if (L == 16 && table->form == FORM_WINDOW_4)
        return filter_windows(table, FORM_WINDOW_4, rows);
    if (table->form == FORM_SLIDE)
        return filter_windows(table, FORM_SLIDE, rows);
    return table->width == 4 ? filter_blocks(table, FORM_DOT, 4, *rows)
                             : filter_blocks(table, FORM_DOT, 0, *rows);
}

static void copy_picked(const struct taps *taps, struct rows rows) {
    const int32_t *first = taps->first;
    int64_t length = taps->length;
    for (; rows.count > 0; rows.count--, rows.in += rows.in_stride, rows.out += rows.out_stride) {
#pragma GCC unroll 4
        for (int64_t j = 0; j < length; j++)
            ((float *)rows.out)[j] = ((const float *)rows.in)[first[j]];
    }
}

static void filter(const struct row_table *table, const struct rows *rows) {
    if (table->form == FORM_COPY) {
        copy_picked(table->taps, *rows);
        return;
    }
    if (table->form == FORM_PLAIN) {
        filter_by_element(table, rows);
        return;
    }
    if (filter_vectors(table, rows))
        return;
    /* A padding tap turns a neighbour's NaN or infinity into NaN, so those are done again. */
    for (int64_t row = 0; row < rows->count; row++) {
        const float *in = (const float *)(rows->in + row * rows->in_stride);
        float *out = (float *)(rows->out + row * rows->out_stride);
        for (int64_t j = 0; j < table->taps->length; j++)
            if (__builtin_isnan(out[j]))
                out[j] = row_table_apply(table, in, j);
    }
}

/* ---- Nearest samples, straight to memory ---- */

enum { ROWS_AHEAD = 5 };

SIMD_INLINE vf32 nearest_block(int64_t size, const struct row_table *table, int64_t number,
                               const struct block_window *windows, const char *in,
                               int64_t ahead_bytes) {
    const char *from = in + windows[number].start * size;
    for (int64_t byte = 0; byte < L * size; byte += LINE_BYTES)
        __builtin_prefetch(from + ahead_bytes + byte);
    return vf32_permute(size == sizeof(double) ? vf32_load_f64(from) : vf32_load_once(from),
                        ((const vi32 *)table->blocks)[2 * number]);
}

/* A vector is a line here. Each stream's next line joins the vector `before` to the new one. */
SIMD_INLINE void stream_rows(int64_t size, struct row_table table, struct mix mix,
                             struct stream *streams, int copies) {
    const struct block_window *windows = table_windows(&table);
    int64_t length = table.taps->length, last = (length - 1) / L, rest = length - last * L;
    int64_t ahead_bytes = ROWS_AHEAD * mix.row_stride;
    vf32 before =
        nearest_block(size, &table, 0, windows, mix_row(&mix, 0, mix.taps->first[mix.begin]), 0);
    float *at[2];
    for (int c = 0; c < copies; c++) {
        vf32 head = before;
        at[c] = (float *)streams[c].at;
        stream_append(&SIMD_NAME(mix_kernels), &streams[c], (const char *)&head, sizeof head);
    }
    for (int64_t j = mix.begin; j < mix.end; j++) {
        const char *in = mix_row(&mix, 0, mix.taps->first[j]);
        int64_t lead[2];
        vi32 join[2];
        for (int c = 0; c < copies; c++) {
            lead[c] = bytes_into_line(at[c]) / 4;
            join[c] = vi32_lane_numbers() + (int32_t)(L - lead[c]);
        }
        for (int64_t number = j == mix.begin; number < last; number++) {
            vf32 v = nearest_block(size, &table, number, windows, in, ahead_bytes);
            for (int c = 0; c < copies; c++)
                vec_stream(at[c] - lead[c] + number * L, vf32_permute_two(before, v, join[c]));
            before = v;
        }
        /* The last block overlaps the one before it. */
        vf32 end = nearest_block(size, &table, last, windows, in, ahead_bytes);
        vf32 v = vf32_permute(end, (vi32_lane_numbers() - (int32_t)rest) & (L - 1));
        for (int c = 0; c < copies; at[c++] += length)
            if (lead[c] + rest >= L)
                vec_stream(at[c] - lead[c] + last * L, vf32_permute_two(before, v, join[c]));
        before = end;
    }
    for (int c = 0; c < copies; c++) {
        int32_t lead = (int32_t)(bytes_into_line(at[c]) / 4);
        vf32_store(streams[c].waiting,
                   vf32_permute(before, (vi32_lane_numbers() - lead) & (L - 1)));
        streams[c].at = (char *)at[c];
    }
}

/* Narrower vectors need three instructions to join two, and are faster through the ring. */
static bool stream_nearest(const struct row_table *table, const struct mix *mix,
                           struct stream *streams, int copies) {
    if (L != LINE_FLOATS || table->form != FORM_WINDOW_1 || table->taps->length <= L)
        return false;
    for (; copies > 0; copies -= 2, streams += 2) {
        if (mix->dtype == CORELANE_FLOAT64)
            copies > 1 ? stream_rows(8, *table, *mix, streams, 2)
                       : stream_rows(8, *table, *mix, streams, 1);
        else
            copies > 1 ? stream_rows(4, *table, *mix, streams, 2)
                       : stream_rows(4, *table, *mix, streams, 1);
    }
    return true;
}

/* ---- Moving elements unchanged ---- */

#if SIMD_HAS_BYTE_SHUFFLE
/* Sixteen bytes of output are gathered by as many of these as the table is wide. Each takes what it
 * can from the sixteen bytes of input at `start`. */
struct shuffle {
    uint8_t index[16];
    int32_t start;
};
enum { NO_BYTE = 128, MAX_SHUFFLES = 4 };

/* Returns false if the outputs from j on are spread over more input than the shuffles reach. */
static bool fill_shuffles(const struct row_table *table, int size, int64_t step, int64_t j,
                          struct shuffle *shuffles) {
    const struct taps *taps = table->taps;
    int lanes = 16 / size;
    uint32_t waiting = 0;
    for (int lane = 0; lane < lanes; lane++)
        waiting |= (uint32_t)taps->count[j + lane] << lane;
    for (struct shuffle *shuffle = shuffles; shuffle < shuffles + table->width; shuffle++) {
        int64_t start = (taps->high - 1) * step + size - 16;
        for (int lane = 0; lane < lanes; lane++)
            if (waiting >> lane & 1)
                start = min_i64(start, taps->first[j + lane] * step);
        shuffle->start = (int32_t)start;
        memset(shuffle->index, NO_BYTE, sizeof shuffle->index);
        for (int lane = 0; lane < lanes; lane++) {
            int64_t index = taps->first[j + lane] * step - start;
            if (!(waiting >> lane & 1) || index + size > 16)
                continue;
            waiting &= ~(1U << lane);
            for (int byte = 0; byte < size; byte++)
                shuffle->index[lane * size + byte] = (uint8_t)(index + byte);
        }
    }
    return !waiting;
}

static void prepare_pick(struct row_table *table, int size, int64_t step) {
    int64_t length = table->taps->length, bytes = (table->taps->high - 1) * step + size;
    int64_t lanes = 16 / size, most = min_i64(lanes / 2, MAX_SHUFFLES);
    table->form = FORM_PLAIN;
    if (length < lanes || bytes < 16 || bytes > INT32_MAX)
        return;
    for (table->width = 1; table->width <= most; table->width++) {
        struct shuffle *shuffles = table->blocks;
        bool fits = true;
        for (int64_t at = 0; fits && at < length; at += lanes, shuffles += table->width)
            fits = fill_shuffles(table, size, step, block_start(at, lanes, length), shuffles);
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

static void pick(const struct row_table *table, int size, const void *in, int64_t step, void *out) {
    if (table->form == FORM_PLAIN)
        filter_kernels_plain.pick(table, size, in, step, out);
    else if (table->width == 1)
        shuffle_row(table->blocks, 1, in, out, table->taps->length * size);
    else
        shuffle_row(table->blocks, table->width, in, out, table->taps->length * size);
}
#else
static void prepare_pick(struct row_table *table, int size, int64_t step) {
    filter_kernels_plain.prepare_pick(table, size, step);
}

static void pick(const struct row_table *table, int size, const void *in, int64_t step, void *out) {
    filter_kernels_plain.pick(table, size, in, step, out);
}
#endif

const struct filter_kernels SIMD_NAME(filter_kernels) = {prepare_filter, filter, stream_nearest,
                                                         prepare_pick, pick};
