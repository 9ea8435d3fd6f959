/* Runs of small square matrices with no gaps, with code for each side. Part of dense_tmpl.h. The
 * sums are those of the tiles, term for term, so the bytes are the same. */
#pragma once

#if VEC_BYTES >= 32
#define MAX_SQUARE_SIDE 16
/* A long run of larger ones is left to kernels that spread their fetches among the sums. */
#define MAX_FETCHING_SIDE 8
#define SQUARE_FETCH_BYTES 2048

/* For a vector of rows of `side` elements: gives each lane element `offset` of its own row, or for
 * a negative offset its own column of the first row. */
SIMD_INLINE vi32 square_index(int side, int offset) {
    vi32 index = {0};
    UNROLLED (int word = 0; word < F32_LANES; word++) {
        int lane = word / WORDS, from = offset < 0 ? lane % side : lane / side * side + offset;
        index[word] = from % LANES * WORDS + word % WORDS;
    }
    return index;
}

/* One product of matrices whose rows fit a vector. A vector takes as many rows as it can. It reads
 * and writes whole vectors, so it overruns each matrix by less than one. */
SIMD_INLINE void square_by_rows(char *a, const char *b, char *c, int side, bool streams) {
    const int rows = LANES / side, row_bytes = side * REAL_BYTES;
    vec b_rows[MAX_SQUARE_SIDE];
    UNROLLED (int t = 0; t < side; t++, b += row_bytes)
        b_rows[t] = rows == 1           ? VEC(load)(b)
                    : 2 * side == LANES ? (vec)vec_repeat_half(b)
                                        : (vec)vf32_permute(vf32_load(b), square_index(side, -1));
    UNROLLED_4 (int i = 0; i < side; i += rows, a += rows * row_bytes, c += rows * row_bytes) {
        vec sum = {0};
        UNROLLED (int t = 0; t < side; t++) {
            vec from_a = rows == 1 || i == side - 1
                             ? VEC(splat)(real_at(a)[t])
                             : (vec)vf32_permute(vf32_load(a), square_index(side, t));
            sum = VEC(fma)(from_a, b_rows[t], sum);
        }
        if (streams)
            vec_stream(c, (vf32)sum);
        else
            VEC(store)(c, sum);
    }
}

SIMD_INLINE void square_tile(char *a, char *b, char *c, int side, struct tile_shape shape) {
    const int64_t row_bytes = side * REAL_BYTES;
    tile_sums sums;
    tile_clear(sums, shape);
    UNROLLED_4 (int t = 0; t < side; t++)
        tile_add_term(sums, shape, a + t * REAL_BYTES, row_bytes, b + t * row_bytes);
    tile_write((struct matrices){c, 0, row_bytes}, sums, shape, PRODUCT_SETS);
}

SIMD_INLINE void square_strip(char *a, char *b, char *c, int side, int columns) {
    const int vectors = (columns - 1) / LANES + 1;
    const enum tile_end end = tile_end_for(columns);
    const int bands = (side - 1) / (VEC_REGISTERS >= 32 ? 8 : most_rows(vectors)) + 1;
    const int equal_rows = (side - 1) / bands + 1;
    const int rows = equal_rows + (end == END_HALF && bands == 2 && equal_rows % 2);
    const int step = rows * side * REAL_BYTES;
    ROLLED (int band = 0; band < side / rows; band++, a += step, c += step) {
        OPAQUE(b);
        square_tile(a, b, c, side, (struct tile_shape){rows, vectors, end, columns});
    }
    if (side % rows > 0)
        square_tile(a, b, c, side, (struct tile_shape){side % rows, vectors, end, columns});
}

SIMD_INLINE void square_by_tiles(char *a, char *b, char *c, int side) {
    const int left = side > TILE_COLUMNS ? 2 * LANES : 0;
    if (left > 0)
        square_strip(a, b, c, side, left);
    square_strip(a, b + left * REAL_BYTES, c + left * REAL_BYTES, side, side - left);
}

/* Each four lanes hold a 2x2 matrix. */
SIMD_INLINE void square_pairs(const char *a, const char *b, char *c, bool streams) {
    vec sum = {0};
    UNROLLED (int t = 0; t < 2; t++) {
        vi32 from_b = {0};
        UNROLLED (int word = 0; word < F32_LANES; word++)
            from_b[word] = (word & ~(2 * WORDS)) + 2 * WORDS * t;
        sum = VEC(fma)((vec)vf32_permute(vf32_load(a), square_index(2, t)),
                       (vec)vf32_permute(vf32_load(b), from_b), sum);
    }
    if (streams)
        vec_stream(c, (vf32)sum);
    else
        VEC(store)(c, sum);
}

/* With a known side, every address is a constant. Each product writes over the overrun of the one
 * before, so the last one or two are left to the tiles. */
SIMD_INLINE void multiply_squares(const struct product *p, int side) {
    const int items = side == 2 ? LANES / 4 : 1, bytes = items * side * side * REAL_BYTES;
    const bool overruns = side < LANES && LANES % side != 0;
    bool fetches = side <= MAX_FETCHING_SIDE && is_long_run(p);
    bool streams = fetches && LANES % side == 0 && p->streams && is_on_lines((intptr_t)p->c.data);
    int64_t steps = max_i64(p->count / items - (overruns ? (VEC_BYTES - 1) / bytes + 1 : 0), 0);
    char *a = p->a.data, *b = p->b.data, *c = p->c.data;
    ROLLED (int64_t left = steps; left > 0; left--, a += bytes, b += bytes, c += bytes) {
        if (fetches)
            UNROLLED (int at = 0; at < bytes; at += LINE_BYTES) {
                fetch_to_l1(a, at + SQUARE_FETCH_BYTES);
                fetch_to_l1(b, at + SQUARE_FETCH_BYTES);
                if (!streams)
                    fetch_to_l1(c, at + SQUARE_FETCH_BYTES);
            }
        if (side == 2)
            square_pairs(a, b, c, streams);
        else if (side <= LANES)
            square_by_rows(a, b, c, side, streams);
        else
            square_by_tiles(a, b, c, side);
    }
    if (steps * items < p->count) {
        struct product rest = product_items(*p, steps * items, p->count - steps * items);
        multiply(&rest);
    }
}

#define DEFINE_SQUARES(side)                                                                       \
    static void multiply_squares_##side(const struct product *p) {                                 \
        multiply_squares(p, side);                                                                 \
    }
#define NAME_SQUARES(side) [side] = multiply_squares_##side,
#define EACH_SIDE(X)                                                                               \
    X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15) X(16)
EACH_SIDE(DEFINE_SQUARES)

SIMD_INLINE bool is_dense_square(struct matrices x, int64_t side) {
    return x.column == REAL_BYTES && x.row == side * REAL_BYTES && x.item == side * x.row;
}

static bool try_squares(const struct product *p) {
    static void (*const functions[])(const struct product *) = {EACH_SIDE(NAME_SQUARES)};
    int64_t n = p->n;
    if (p->m != n || p->k != n || n < 2 || n > MAX_SQUARE_SIDE ||
        (n > MAX_FETCHING_SIDE && is_long_run(p)) || !is_dense_square(p->a, n) ||
        !is_dense_square(p->b, n) || !is_dense_square(p->c, n))
        return false;
    functions[n](p);
    return true;
}
#else
static bool try_squares(const struct product *p) {
    (void)p;
    return false;
}
#endif
