/* Strided copies of one tile. A loop over blocks ends with one that overlaps the block before it,
 * so there are no tails. */
#include <stdlib.h>

#include "kernels/pointwise/rows.h"
#include "kernels/simd/shuffle.h"

/* Calls an inline function whose last parameter is the element's size, with that as a constant. */
#define WITH_SIZE(size, function, ...)                                                             \
    ((size) == 1   ? function(__VA_ARGS__, 1)                                                      \
     : (size) == 2 ? function(__VA_ARGS__, 2)                                                      \
     : (size) == 4 ? function(__VA_ARGS__, 4)                                                      \
                   : function(__VA_ARGS__, 8))

/* The start of the block after the one at `at`, or `length` after the last. */
SIMD_INLINE int64_t next_block(int64_t at, int64_t block, int64_t length) {
    return at + block >= length ? length : min_i64(at + block, length - block);
}

static struct plane swap_axes(struct plane plane) {
    return (struct plane){plane.data, plane.column_step, plane.row_step, plane.ahead};
}

static struct plane reverse_columns(struct plane plane, int64_t columns) {
    return (struct plane){plane.data + (columns - 1) * plane.column_step, plane.row_step,
                          -plane.column_step, plane.ahead};
}

static struct plane reverse_rows(struct plane plane, int64_t rows) {
    return (struct plane){plane.data + (rows - 1) * plane.row_step, -plane.row_step,
                          plane.column_step, plane.ahead};
}

SIMD_INLINE void copy_elements(struct plane from, struct plane to, struct tile tile, int size) {
    for (int64_t row = 0; row < tile.rows; row++) {
        const char *in = from.data + row * from.row_step;
        char *out = to.data + row * to.row_step;
#pragma GCC unroll 4
        for (int64_t i = 0; i < tile.columns; i++)
            memcpy(out + i * to.column_step, in + i * from.column_step, (size_t)size);
    }
}

SIMD_INLINE void copy_bytes(const char *in, char *out, int64_t bytes) {
    if (bytes < VEC_BYTES || bytes > 2048) {
        memcpy(out, in, (size_t)bytes);
        return;
    }
    for (int64_t at = 0; at < bytes; at = next_block(at, VEC_BYTES, bytes))
        vu8_store(out + at, vu8_load(in + at));
}

static void copy_rows(struct plane from, struct plane to, struct tile tile, int size) {
    for (int64_t row = 0; row < tile.rows; row++) {
        fetch_ahead(from, from.data + row * from.row_step, tile.columns * size);
        fetch_ahead(to, to.data + row * to.row_step, tile.columns * size);
        copy_bytes(from.data + row * from.row_step, to.data + row * to.row_step,
                   tile.columns * size);
    }
}

static void flip_word_rows(struct plane from, struct plane to, struct tile tile) {
    vi32 backwards;
    for (int i = 0; i < F32_LANES; i++)
        backwards[i] = F32_LANES - 1 - i;
    int64_t bytes = tile.columns * 4;
    for (int64_t row = 0; row < tile.rows; row++) {
        const char *end = from.data + row * from.row_step + 4;
        char *out = to.data + row * to.row_step;
        fetch_ahead(from, end - bytes, bytes);
        fetch_ahead(to, out, bytes);
        for (int64_t at = 0; at < bytes; at = next_block(at, VEC_BYTES, bytes))
            vf32_store(out + at, vf32_permute(vf32_load(end - at - VEC_BYTES), backwards));
    }
}

SIMD_INLINE void fill_rows(struct plane from, struct plane to, struct tile tile, int size) {
    int64_t bytes = tile.columns * size;
    for (int64_t row = 0; row < tile.rows; row++) {
        int64_t word;
        for (int at = 0; at < 8; at += size)
            memcpy((char *)&word + at, from.data + row * from.row_step, (size_t)size);
        for (int64_t at = 0; at < bytes; at = next_block(at, VEC_BYTES, bytes))
            vu8_store(to.data + row * to.row_step + at, (vu8)(word + (vi64){0}));
    }
}

/* Reads LANE_COUNT squares of 16 bytes a side, whose columns are adjacent, and writes rows. */
SIMD_INLINE void transpose_block(const char *in, int64_t column_step, char *out, int64_t row_step,
                                 int size) {
    const int side = 16 / size;
    vlanes v[16], zipped[16];
#pragma GCC unroll 16
    for (int i = 0; i < side; i++)
        v[i] = lanes_load(in + i * column_step, side * column_step);
#pragma GCC unroll 4
    for (int round = 0; round < __builtin_ctz(side); round++) {
#pragma GCC unroll 16
        for (int i = 0; i < side; i++)
            zipped[i] = lanes_zip(v[i / 2], v[i / 2 + side / 2], size, i % 2);
#pragma GCC unroll 16
        for (int i = 0; i < side; i++)
            v[i] = zipped[i];
    }
#pragma GCC unroll 16
    for (int i = 0; i < side; i++)
        lanes_store(out + i * row_step, v[i]);
}

SIMD_INLINE void transpose(struct plane from, struct plane to, struct tile tile, int size) {
    const int side = 16 / size, width = LANES_BYTES / size;
    int64_t fetched = 0;
    for (int64_t column = 0; column < tile.columns;
         column = next_block(column, width, tile.columns)) {
        for (int i = 0; i < width; i++)
            fetch_ahead(from, from.data + (column + i) * from.column_step, tile.rows * size);
        for (; to.ahead && fetched * tile.columns < (column + width) * tile.rows; fetched++)
            fetch_ahead(to, to.data + fetched * to.row_step, tile.columns * size);
        for (int64_t row = 0; row < tile.rows; row = next_block(row, side, tile.rows))
            transpose_block(from.data + column * from.column_step + row * size, from.column_step,
                            to.data + row * to.row_step + column * size, to.row_step, size);
    }
}

#if SIMD_HAS_PICK
#define PICK_MAX_LOADS 4

/* How one lane of output is picked from the few loads that cover its sources. */
struct picks {
    int64_t offsets[PICK_MAX_LOADS];
    vlanes indices[PICK_MAX_LOADS];
};

SIMD_INLINE void pick_rows(struct plane from, struct plane to, struct tile tile, int size,
                           const struct picks *picks, int loads) {
    const struct picks how = *picks;
    int64_t bytes = tile.columns * size, spread = from.column_step / size;
    for (int64_t row = 0; row < tile.rows; row++) {
        const char *in = from.data + row * from.row_step;
        char *out = to.data + row * to.row_step;
        fetch_ahead(from, in + min_i64(0, (bytes - size) * spread), bytes * llabs(spread));
        fetch_ahead(to, out, bytes);
        for (int64_t at = 0; at < bytes; at = next_block(at, LANES_BYTES, bytes)) {
            vlanes v = {0};
            for (int i = 0; i < loads; i++)
                v |= lanes_pick(lanes_load(in + at * spread + how.offsets[i], 16 * spread),
                                how.indices[i]);
            lanes_store(out + at, v);
        }
    }
}

/* For columns up to PICK_MAX_LOADS elements apart, either way: flips and interleaved channels.
 * No load reaches outside the first and last of its sources. */
static void pick(struct plane from, struct plane to, struct tile tile, int size) {
    int shift = __builtin_ctz((unsigned)size);
    int64_t reach = ((16 >> shift) - 1) * from.column_step;
    int64_t low = min_i64(reach, 0), span = llabs(reach) + size;
    int loads = (int)(span + 15) / 16;
    struct picks picks;
    memset(picks.indices, 128, sizeof picks.indices);
    for (int i = 0; i < PICK_MAX_LOADS; i++)
        picks.offsets[i] = low + min_i64(16 * i, span - 16);
    for (int i = 0; i < LANES_BYTES; i++) {
        int64_t source = ((i & 15) >> shift) * from.column_step + (i & (size - 1));
        int64_t load = (source - low) >> 4;
        picks.indices[load][i] = (uint8_t)(source - picks.offsets[load]);
    }
    if (loads == 1)
        pick_rows(from, to, tile, size, &picks, 1);
    else if (loads == 3)
        pick_rows(from, to, tile, size, &picks, 3);
    else
        pick_rows(from, to, tile, size, &picks, PICK_MAX_LOADS);
}
#endif

/* Returns false if no vector loop fits. The target's columns are adjacent. */
static bool copy_to_rows(struct plane from, struct plane to, struct tile tile, int size) {
    int64_t bytes = tile.columns * size;
    bool can_shuffle = from.column_step != 0 && bytes >= LANES_BYTES;
    if (from.column_step == size && bytes >= 16) {
        copy_rows(from, to, tile, size);
    } else if (size == 4 && from.column_step == -4 && bytes >= VEC_BYTES) {
        flip_word_rows(from, to, tile);
    } else if (from.column_step == 0 && bytes >= VEC_BYTES) {
        WITH_SIZE(size, fill_rows, from, to, tile);
    } else if (can_shuffle && llabs(from.row_step) == size && tile.rows * size >= 16) {
        if (from.row_step < 0) {
            from = reverse_rows(from, tile.rows);
            to = reverse_rows(to, tile.rows);
        }
        WITH_SIZE(size, transpose, from, to, tile);
#if SIMD_HAS_PICK
    } else if (can_shuffle && llabs(from.column_step) <= PICK_MAX_LOADS * size) {
        pick(from, to, tile, size);
#endif
    } else {
        return false;
    }
    return true;
}

static void copy(struct plane from, struct plane to, struct tile tile, int size) {
    struct tile swapped = {tile.columns, tile.rows};
    if (to.column_step == -size) {
        from = reverse_columns(from, tile.columns);
        to = reverse_columns(to, tile.columns);
    }
    if (to.column_step == size && copy_to_rows(from, to, tile, size))
        return;
    if (to.row_step == size && copy_to_rows(swap_axes(from), swap_axes(to), swapped, size))
        return;
    if (tile.columns < 8 && tile.rows > tile.columns) {
        from = swap_axes(from);
        to = swap_axes(to);
        tile = swapped;
    }
    WITH_SIZE(size, copy_elements, from, to, tile);
}

/* Only whole lines bypass the caches; a line that is part of two rows is written as usual. */
static void stream(struct plane from, struct plane to, struct tile tile, int size) {
    int64_t bytes = tile.columns * size;
    if (from.row_step == bytes && to.row_step == bytes) {
        from.ahead = 0;
        bytes *= tile.rows;
        tile.rows = 1;
    }
    for (int64_t row = 0; row < tile.rows; row++) {
        const char *in = from.data + row * from.row_step;
        char *out = to.data + row * to.row_step;
        fetch_ahead(from, in, bytes);
        int64_t at = min_i64((int64_t)(-(uintptr_t)out % LINE_BYTES), bytes);
        if (at > 0)
            memcpy(out, in, (size_t)at);
        for (; at + LINE_BYTES <= bytes; at += LINE_BYTES)
            for (int i = 0; i < LINE_BYTES; i += VEC_BYTES)
                vec_stream(out + at + i, vf32_load(in + at + i));
        if (at < bytes)
            memcpy(out + at, in + at, (size_t)(bytes - at));
    }
}

static void fence(void) {
    vec_stream_fence();
}

const struct copy_kernels SIMD_NAME(copy_kernels) = {
    .copy = copy, .stream = stream, .fence = fence};
