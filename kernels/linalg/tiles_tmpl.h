/* Products and substitution in register tiles, with vectors along the rows. Part of dense_tmpl.h.
 * A tile is up to six rows of two vectors, or of four where there are 32 registers: enough sums to
 * keep two FMA units busy, with room left for their operands. */
#pragma once

#define TILE_ROWS 6
#if VEC_REGISTERS >= 32
#define TILE_VECTORS 4
#define EACH_WIDTH(X) X(1, 0) X(2, 0) X(3, 0) X(4, 0) X(4, 1)
#else
#define TILE_VECTORS 2
#define EACH_WIDTH(X) X(1, 0) X(2, 0) X(2, 1)
#endif
#define TILE_COLUMNS (TILE_VECTORS * LANES)

/* All but `tail`, the columns in the last vector, are known when a tile is compiled. */
struct tile_shape {
    int rows, vectors;
    bool is_whole;
    int64_t tail;
};

/* Substitution takes two vectors at most, and a height that divides the widths of panels. */
#define SUBSTITUTED_ROWS (2 * TILE_VECTORS)

typedef vec tile_sums[8][TILE_VECTORS];

SIMD_INLINE vec tile_load(const char *row, struct tile_shape shape, int v) {
    row += v * VEC_BYTES;
    return shape.is_whole || v < shape.vectors - 1 ? VEC(load)(row)
                                                   : VEC(load_first)(row, shape.tail);
}

SIMD_INLINE void tile_store(char *row, struct tile_shape shape, int v, vec value) {
    if (shape.is_whole || v < shape.vectors - 1)
        VEC(store)(row + v * VEC_BYTES, value);
    else
        VEC(store_first)(row + v * VEC_BYTES, value, shape.tail);
}

SIMD_INLINE void tile_clear(tile_sums sums, struct tile_shape shape) {
    UNROLLED (int r = 0; r < shape.rows; r++)
        UNROLLED (int v = 0; v < shape.vectors; v++)
            sums[r][v] = (vec){0};
}

/* sums += one column of a * one row of b */
SIMD_INLINE void tile_add_term(tile_sums sums, struct tile_shape shape, char *a, int64_t a_row,
                               const char *b) {
    vec from_b[TILE_VECTORS];
    UNROLLED (int v = 0; v < shape.vectors; v++)
        from_b[v] = tile_load(b, shape, v);
    UNROLLED (int r = 0; r < shape.rows; r++) {
        vec from_a = VEC(splat)(*real_at(a + r * a_row));
        UNROLLED (int v = 0; v < shape.vectors; v++)
            sums[r][v] = VEC(fma)(from_a, from_b[v], sums[r][v]);
    }
}

/* sums = a (rows, depth) * b (depth, columns) */
SIMD_INLINE void tile_sum(tile_sums sums, struct tile_shape shape, struct matrices a,
                          struct matrices b, int64_t depth) {
    tile_clear(sums, shape);
    for (; depth > 0; depth--, a.data += a.column, b.data += b.row)
        tile_add_term(sums, shape, a.data, a.row, b.data);
}

SIMD_INLINE void tile_write(struct matrices c, tile_sums sums, struct tile_shape shape,
                            enum product_mode mode) {
    if (mode != PRODUCT_SETS) {
        vec sign = VEC(splat)(mode == PRODUCT_ADDS ? 1 : -1);
        UNROLLED (int r = 0; r < shape.rows; r++)
            UNROLLED (int v = 0; v < shape.vectors; v++)
                sums[r][v] = VEC(fma)(sign, sums[r][v], tile_load(c.data + r * c.row, shape, v));
    }
    UNROLLED (int r = 0; r < shape.rows; r++)
        UNROLLED (int v = 0; v < shape.vectors; v++)
            tile_store(c.data + r * c.row, shape, v, sums[r][v]);
}

/* The same tile of `count` products. Each also fetches its share of a later product's matrices,
 * since the processor's own prefetcher does not run ahead while the loads hit the cache. It takes
 * a step with each term, because a burst of fetches would stall the sums. */
struct tile {
    int64_t item, count, row, column, tail;
    int64_t number; /* among the tiles of a product */
    int64_t items_ahead, a_step, b_step;
    bool streams; /* its rows are whole, aligned lines */
};

SIMD_INLINE void tile_multiply(const struct product *p, const struct tile *tile,
                               struct tile_shape shape) {
    struct matrices a = matrices_from(p->a, tile->item, tile->row, 0);
    struct matrices b = matrices_from(p->b, tile->item, 0, tile->column);
    struct matrices c = matrices_from(p->c, tile->item, tile->row, tile->column);
    int64_t end = tile->item + tile->count, a_step = tile->a_step, b_step = tile->b_step;
    for (int64_t item = tile->item; item < end; item++) {
        int64_t later = item + tile->items_ahead, steps = tile->number * p->k;
        intptr_t later_a = (intptr_t)p->a.data + later * a.item + steps * a_step;
        intptr_t later_b = (intptr_t)p->b.data + later * b.item + steps * b_step;
        tile_sums sums;
        tile_clear(sums, shape);
        char *from_a = a.data, *from_b = b.data;
        for (int64_t left = p->k; left > 0; left--, from_a += a.column, from_b += b.row) {
            fetch_to_l2(NULL, later_a += a_step);
            fetch_to_l2(NULL, later_b += b_step);
            tile_add_term(sums, shape, from_a, a.row, from_b);
        }
        if (tile->streams) {
            UNROLLED (int r = 0; r < shape.rows; r++)
                UNROLLED (int v = 0; v < shape.vectors; v++)
                    vec_stream(c.data + r * c.row + v * VEC_BYTES, (vf32)sums[r][v]);
        } else {
            UNROLLED (int r = 0; r < shape.rows; r++)
                for (int at = 0; at < shape.vectors * VEC_BYTES; at += LINE_BYTES)
                    fetch_to_l2(c.data, tile->items_ahead * c.item + r * c.row + at);
            tile_write(c, sums, shape, p->mode);
        }
        a.data += a.item;
        b.data += b.item;
        c.data += c.item;
    }
}

typedef void tile_fn(const struct product *p, const struct tile *tile);

#define DEFINE_TILE(rows, vectors, is_whole)                                                       \
    static void multiply_##rows##_##vectors##_##is_whole(const struct product *p,                  \
                                                         const struct tile *tile) {                \
        tile_multiply(p, tile, (struct tile_shape){rows, vectors, is_whole, tile->tail});          \
    }
#define NAME_TILE(rows, vectors, is_whole)                                                         \
    [(rows)-1][(vectors)-1 + (is_whole)] = multiply_##rows##_##vectors##_##is_whole,
#define EACH_HEIGHT(X, ...)                                                                        \
    X(1, __VA_ARGS__)                                                                              \
    X(2, __VA_ARGS__) X(3, __VA_ARGS__) X(4, __VA_ARGS__) X(5, __VA_ARGS__) X(6, __VA_ARGS__)
#define DEFINE_TILES(...) EACH_HEIGHT(DEFINE_TILE, __VA_ARGS__)
#define NAME_TILES(...) EACH_HEIGHT(NAME_TILE, __VA_ARGS__)
EACH_WIDTH(DEFINE_TILES)
static tile_fn *const tile_functions[TILE_ROWS][TILE_VECTORS + 1] = {EACH_WIDTH(NAME_TILES)};

SIMD_INLINE void tile_run(const struct product *p, struct tile *tile, int64_t rows) {
    int64_t columns = p->n - tile->column;
    tile->tail = (columns - 1) % LANES + 1;
    tile_functions[rows - 1][columns >= TILE_COLUMNS ? TILE_VECTORS : (columns - 1) / LANES](p,
                                                                                             tile);
}

SIMD_INLINE bool is_on_lines(int64_t bytes) {
    return bytes % LINE_BYTES == 0;
}

SIMD_INLINE bool streams_rows(const struct product *p) {
    return p->streams && p->mode == PRODUCT_SETS &&
           is_on_lines((intptr_t)p->c.data | p->c.item | p->c.row | p->n * REAL_BYTES);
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
    struct tile tile = {0};
    if (bytes <= MAX_FETCH_BYTES && p->count > group && p->k > 0) {
        tile.items_ahead = group;
        tile.a_step = (p->m * REAL_BYTES - 1) / (bands * strips) + 1;
        tile.b_step = (p->n * REAL_BYTES - 1) / (bands * strips) + 1;
    }
    tile.streams = streams_rows(p);
    for (; tile.item < p->count; tile.item += group) {
        tile.count = min_i64(group, p->count - tile.item);
        tile.row = tile.number = 0;
        for (int64_t band = 0; band < bands; band++) {
            int64_t rows = short_rows + (band < tall_bands);
            for (tile.column = 0; tile.column < p->n; tile.column += TILE_COLUMNS) {
                tile_run(p, &tile, rows);
                tile.number++;
            }
            tile.row += rows;
        }
    }
    if (tile.streams)
        vec_stream_fence();
}

/* Solves a tile of x from row `first`, given all the rows before. */
SIMD_INLINE void tile_substitute(const struct triangle *s, struct matrices x, int64_t first,
                                 struct tile_shape shape) {
    tile_sums sums;
    tile_sum(sums, shape, matrices_from(s->t, 0, first, 0), x, first);
    struct matrices corner = matrices_from(s->t, 0, first, first);
    UNROLLED (int r = 0; r < shape.rows; r++) {
        char *row = x.data + (first + r) * x.row;
        UNROLLED (int v = 0; v < shape.vectors; v++) {
            vec solved = tile_load(row, shape, v) - sums[r][v];
            if (!s->has_unit_diagonal)
                solved /= *real_at(matrices_from(corner, 0, r, r).data);
            tile_store(row, shape, v, solved);
            UNROLLED (int later = r + 1; later < shape.rows; later++) {
                vec factor = VEC(splat)(*real_at(matrices_from(corner, 0, later, r).data));
                sums[later][v] = VEC(fma)(factor, solved, sums[later][v]);
            }
        }
    }
}

/* The odd rows come first, where they have the least to sum. */
SIMD_INLINE void substitute_strip(const struct triangle *s, int64_t column, int vectors,
                                  bool is_whole) {
    struct matrices x = matrices_from(s->x, 0, 0, column);
    int64_t tail = min_i64(s->columns - column, LANES), row = 0;
    for (; row < s->n % SUBSTITUTED_ROWS; row++)
        tile_substitute(s, x, row, (struct tile_shape){1, vectors, is_whole, tail});
    for (; row < s->n; row += SUBSTITUTED_ROWS)
        tile_substitute(s, x, row, (struct tile_shape){SUBSTITUTED_ROWS, vectors, is_whole, tail});
}

static void substitute(const struct triangle *triangle) {
    struct triangle s = *triangle;
    int64_t column = 0;
    for (; column + 2 * LANES <= s.columns; column += 2 * LANES)
        substitute_strip(&s, column, 2, true);
    for (; column + LANES <= s.columns; column += LANES)
        substitute_strip(&s, column, 1, true);
    if (column < s.columns)
        substitute_strip(&s, column, 1, false);
}
