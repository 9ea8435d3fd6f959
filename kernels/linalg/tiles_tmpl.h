/* Products and substitution in register tiles, with vectors along the rows. Part of dense_tmpl.h.
 * A tile is up to six rows of two vectors: twelve sums keep two FMA units busy, and fit in sixteen
 * registers beside their operands. */
#pragma once

#define TILE_ROWS 6
#define TILE_COLUMNS (2 * LANES)

/* The last vector of a tile that is not whole holds `tail` columns. */
enum tile_width { TILE_NARROW, TILE_WIDE, TILE_WHOLE, TILE_WIDTH_COUNT };

SIMD_INLINE enum tile_width tile_width_for(int64_t columns) {
    return columns >= TILE_COLUMNS ? TILE_WHOLE : columns > LANES ? TILE_WIDE : TILE_NARROW;
}

SIMD_INLINE int tile_vectors(enum tile_width width) {
    return width == TILE_NARROW ? 1 : 2;
}

SIMD_INLINE bool tile_is_partial(enum tile_width width, int v) {
    return width != TILE_WHOLE && v == tile_vectors(width) - 1;
}

SIMD_INLINE vec tile_load(const char *row, enum tile_width width, int v, int64_t tail) {
    row += v * VEC_BYTES;
    return tile_is_partial(width, v) ? VEC(load_first)(row, tail) : VEC(load)(row);
}

SIMD_INLINE void tile_store(char *row, enum tile_width width, int v, int64_t tail, vec value) {
    if (tile_is_partial(width, v))
        VEC(store_first)(row + v * VEC_BYTES, value, tail);
    else
        VEC(store)(row + v * VEC_BYTES, value);
}

/* sums = a (rows, depth) * b (depth, width) */
SIMD_INLINE void tile_sum(vec sums[TILE_ROWS][2], int rows, enum tile_width width, int64_t tail,
                          struct matrices a, struct matrices b, int64_t depth) {
    UNROLLED for (int r = 0; r < rows; r++) sums[r][0] = sums[r][1] = (vec){0};
    for (; depth > 0; depth--, a.data += a.column, b.data += b.row) {
        vec from_b[2];
        UNROLLED for (int v = 0; v < tile_vectors(width); v++) from_b[v] =
            tile_load(b.data, width, v, tail);
        UNROLLED for (int r = 0; r < rows; r++) {
            vec from_a = VEC(splat)(*real_at(a.data + r * a.row));
            UNROLLED for (int v = 0; v < tile_vectors(width); v++) sums[r][v] =
                VEC(fma)(from_a, from_b[v], sums[r][v]);
        }
    }
}

/* The same tile of `count` products. Each also fetches its share of a later product's matrices,
 * since the processor's own prefetcher does not run ahead while the loads hit the cache. */
struct tile {
    int64_t item, count, row, column, tail;
    int64_t items_ahead, fetch_begin, fetch_end; /* the share is in bytes */
};

SIMD_INLINE void tile_multiply(const struct product *p, const struct tile *tile, int rows,
                               enum tile_width width) {
    struct matrices a = matrices_from(p->a, tile->item, tile->row, 0);
    struct matrices b = matrices_from(p->b, tile->item, 0, tile->column);
    struct matrices c = matrices_from(p->c, tile->item, tile->row, tile->column);
    int64_t tail = tile->tail, end = tile->item + tile->count;
    for (int64_t item = tile->item; item < end; item++) {
        for (int64_t at = tile->fetch_begin; at < tile->fetch_end; at += LINE_BYTES) {
            __builtin_prefetch(p->a.data + (item + tile->items_ahead) * a.item + at, 0, 2);
            __builtin_prefetch(p->b.data + (item + tile->items_ahead) * b.item + at, 0, 2);
            __builtin_prefetch(p->c.data + (item + tile->items_ahead) * c.item + at, 0, 2);
        }
        vec sums[TILE_ROWS][2];
        tile_sum(sums, rows, width, tail, a, b, p->k);
        if (p->mode != PRODUCT_SETS) {
            vec sign = VEC(splat)(p->mode == PRODUCT_ADDS ? 1 : -1);
            UNROLLED for (int r = 0; r < rows; r++)
                UNROLLED for (int v = 0; v < tile_vectors(width); v++) sums[r][v] =
                    VEC(fma)(sign, sums[r][v], tile_load(c.data + r * c.row, width, v, tail));
        }
        UNROLLED for (int r = 0; r < rows; r++)
            UNROLLED for (int v = 0; v < tile_vectors(width); v++)
                tile_store(c.data + r * c.row, width, v, tail, sums[r][v]);
        a.data += a.item;
        b.data += b.item;
        c.data += c.item;
    }
}

typedef void tile_fn(const struct product *p, const struct tile *tile);

#define DEFINE_TILE(rows, width)                                                                   \
    static void multiply_##rows##_##width(const struct product *p, const struct tile *tile) {      \
        tile_multiply(p, tile, rows, TILE_##width);                                                \
    }
#define NAME_TILE(rows, width) [(rows)-1][TILE_##width] = multiply_##rows##_##width,
#define EACH_HEIGHT(X, width)                                                                      \
    X(1, width) X(2, width) X(3, width) X(4, width) X(5, width) X(6, width)
#define EACH_TILE(X) EACH_HEIGHT(X, NARROW) EACH_HEIGHT(X, WIDE) EACH_HEIGHT(X, WHOLE)
EACH_TILE(DEFINE_TILE)
static tile_fn *const tile_functions[TILE_ROWS][TILE_WIDTH_COUNT] = {EACH_TILE(NAME_TILE)};

SIMD_INLINE int64_t tile_tail(int64_t columns) {
    return columns > LANES ? columns - LANES : columns;
}

/* Small products go through each tile a group at a time, which spreads the cost of choosing it. */
static void multiply(const struct product *p) {
    enum { GROUP_BYTES = 4096, MAX_FETCH_BYTES = 128 << 10 };
    if (p->m == 0 || p->n == 0)
        return;
    int64_t bands = (p->m + TILE_ROWS - 1) / TILE_ROWS, strips = (p->n - 1) / TILE_COLUMNS + 1;
    int64_t short_rows = p->m / bands, tall_bands = p->m % bands;
    int64_t bytes = max_i64(p->m * p->n, max_i64(p->m, p->n) * p->k) * REAL_BYTES;
    int64_t group = max_i64(GROUP_BYTES / bytes, 1);
    int64_t share = bytes > MAX_FETCH_BYTES || p->count <= group
                        ? 0
                        : round_up((bytes - 1) / (bands * strips) + 1, LINE_BYTES);
    struct tile tile = {.items_ahead = group};
    for (; tile.item < p->count; tile.item += group) {
        tile.count = min_i64(group, p->count - tile.item);
        tile.row = tile.fetch_end = 0;
        for (int64_t band = 0; band < bands; band++) {
            int64_t rows = short_rows + (band < tall_bands);
            for (tile.column = 0; tile.column < p->n; tile.column += TILE_COLUMNS) {
                tile.tail = tile_tail(p->n - tile.column);
                tile.fetch_begin = tile.fetch_end;
                tile.fetch_end = min_i64(tile.fetch_begin + share, bytes);
                tile_functions[rows - 1][tile_width_for(p->n - tile.column)](p, &tile);
            }
            tile.row += rows;
        }
    }
}

/* Solves `rows` rows of x from row `first`, given all those before. */
SIMD_INLINE void tile_substitute(const struct triangle *s, struct matrices x, int64_t first,
                                 int rows, enum tile_width width, int64_t tail) {
    vec sums[TILE_ROWS][2];
    tile_sum(sums, rows, width, tail, matrices_from(s->t, 0, first, 0), x, first);
    struct matrices corner = matrices_from(s->t, 0, first, first);
    UNROLLED for (int r = 0; r < rows; r++) {
        char *row = x.data + (first + r) * x.row;
        UNROLLED for (int v = 0; v < tile_vectors(width); v++) {
            vec solved = tile_load(row, width, v, tail) - sums[r][v];
            if (!s->has_unit_diagonal)
                solved /= *real_at(matrices_from(corner, 0, r, r).data);
            tile_store(row, width, v, tail, solved);
            UNROLLED for (int later = r + 1; later < rows; later++) {
                vec factor = VEC(splat)(*real_at(matrices_from(corner, 0, later, r).data));
                sums[later][v] = VEC(fma)(factor, solved, sums[later][v]);
            }
        }
    }
}

/* The odd rows come first, where they have the least to sum. */
SIMD_INLINE void substitute_strip(const struct triangle *s, int64_t column, enum tile_width width) {
    struct matrices x = matrices_from(s->x, 0, 0, column);
    int64_t tail = tile_tail(s->columns - column), row = 0;
    for (; row < s->n % TILE_ROWS; row++)
        tile_substitute(s, x, row, 1, width, tail);
    for (; row < s->n; row += TILE_ROWS)
        tile_substitute(s, x, row, TILE_ROWS, width, tail);
}

static void substitute(const struct triangle *triangle) {
    struct triangle s = *triangle;
    int64_t column = 0;
    for (; column + TILE_COLUMNS <= s.columns; column += TILE_COLUMNS)
        substitute_strip(&s, column, TILE_WHOLE);
    if (s.columns - column > LANES)
        substitute_strip(&s, column, TILE_WIDE);
    else if (s.columns > column)
        substitute_strip(&s, column, TILE_NARROW);
}
