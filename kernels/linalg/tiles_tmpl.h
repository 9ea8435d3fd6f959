/* Products in register tiles, with vectors along the rows. Part of dense_tmpl.h.
 *
 * A tile is up to six rows of four vectors, or twelve vectors in all where there are 16 registers:
 * enough sums to keep two FMA units busy, with room left for their operands. A strip is the tiles
 * that lie above one another. Every element is summed in the order of its terms, whichever tile it
 * falls in. */
#pragma once

#define TILE_ROWS 6
#define TILE_VECTORS (VEC_REGISTERS >= 32 ? 4 : SIMD_HAS_FMA ? 3 : 2)
#define TILE_COLUMNS (TILE_VECTORS * LANES)
#define HAS_HALF_TILES (VEC_BYTES >= 32)

/* How a tile's last vector meets the end of its rows. */
enum tile_end {
    END_WHOLE,  /* it ends where they do, so it may repeat columns of the vector before */
    END_HALF,   /* the same with half a vector, so that two rows share a register and an FMA */
    END_MASKED, /* it is the only vector, and the rows may be shorter */
};

/* All but `columns` are known when a tile is compiled. */
struct tile_shape {
    int rows, vectors;
    enum tile_end end;
    int64_t columns;
};

/* The register that two rows share is the even row's. */
typedef vec tile_sums[8][TILE_VECTORS];

SIMD_INLINE bool is_half(struct tile_shape shape, int v) {
    return shape.end == END_HALF && v == shape.vectors - 1;
}

/* The bytes from the start of a row to vector v. */
SIMD_INLINE int64_t tile_offset(struct tile_shape shape, int v) {
    if (v < shape.vectors - 1 || v == 0)
        return v * VEC_BYTES;
    return shape.columns * REAL_BYTES - (shape.end == END_HALF ? VEC_BYTES / 2 : VEC_BYTES);
}

SIMD_INLINE vec tile_load(const char *row, struct tile_shape shape, int v) {
    if (shape.end == END_MASKED)
        return VEC(load_first)(row, shape.columns);
    row += tile_offset(shape, v);
    return is_half(shape, v) ? (vec)vec_repeat_half(row) : VEC(load)(row);
}

SIMD_INLINE void tile_store(char *row, struct tile_shape shape, int v, vec value) {
    if (shape.end == END_MASKED)
        VEC(store_first)(row, value, shape.columns);
    else
        VEC(store)(row + tile_offset(shape, v), value);
}

SIMD_INLINE void tile_clear(tile_sums sums, struct tile_shape shape) {
    UNROLLED (int r = 0; r < shape.rows; r++)
        UNROLLED (int v = 0; v < shape.vectors; v++)
            sums[r][v] = (vec){0};
}

/* sums += one column of a * one row of b */
SIMD_INLINE void tile_add_term(tile_sums sums, struct tile_shape shape, char *a, int64_t a_row,
                               const char *b) {
    vec from_b[TILE_VECTORS], above = {0};
    UNROLLED (int v = 0; v < shape.vectors; v++)
        from_b[v] = tile_load(b, shape, v);
    UNROLLED (int r = 0; r < shape.rows; r++) {
        vec from_a = VEC(splat)(*real_at(a + r * a_row));
        UNROLLED (int v = 0; v < shape.vectors; v++) {
            if (is_half(shape, v) && r % 2 == 1) {
                vec both = (vec)vec_blend_halves((vf32)above, (vf32)from_a);
                sums[r - 1][v] = VEC(fma)(both, from_b[v], sums[r - 1][v]);
            } else if (!is_half(shape, v) || r == shape.rows - 1) {
                sums[r][v] = VEC(fma)(from_a, from_b[v], sums[r][v]);
            }
        }
        above = from_a;
    }
}

/* sums += a (rows, depth) * b (depth, columns) */
SIMD_INLINE void tile_add_terms(tile_sums sums, struct tile_shape shape, struct matrices a,
                                struct matrices b, int64_t depth) {
    ROLLED (; depth > 0; depth--, a.data += a.column, b.data += b.row)
        tile_add_term(sums, shape, a.data, a.row, b.data);
}

/* All of c is read before any is written, since the last vector may repeat columns. */
SIMD_INLINE void tile_write(struct matrices c, tile_sums sums, struct tile_shape shape,
                            enum product_mode mode) {
    if (mode != PRODUCT_SETS) {
        vec sign = VEC(splat)(mode == PRODUCT_ADDS ? 1 : -1);
        UNROLLED (int r = 0; r < shape.rows; r++)
            UNROLLED (int v = 0; v < shape.vectors; v++) {
                vec old = tile_load(c.data + r * c.row, shape, v);
                if (is_half(shape, v) && r + 1 < shape.rows)
                    old = (vec)vec_blend_halves(
                        (vf32)old, (vf32)tile_load(c.data + (r + 1) * c.row, shape, v));
                sums[r][v] = VEC(fma)(sign, sums[r][v], old);
            }
    }
    UNROLLED (int r = 0; r < shape.rows; r++, c.data += c.row)
        UNROLLED (int v = 0; v < shape.vectors; v++) {
            if (is_half(shape, v))
                vec_store_half(c.data + tile_offset(shape, v), (vf32)sums[r & ~1][v], r % 2);
            else
                tile_store(c.data, shape, v, sums[r][v]);
        }
}

/* `count` tiles of one shape, evenly spaced: the same tile of several products, or one above
 * another. The `item` strides lead from each tile to the next. */
struct tiles {
    struct matrices a, b, c;
    int64_t count, columns, depth;
    enum product_mode mode;
    bool streams; /* the rows are whole, aligned lines */

    /* In a run that the cache cannot hold, each tile fetches its share of a later product's
     * matrices, since the processor's own prefetcher does not run ahead while the loads hit the
     * cache. It takes a step with each term, because a burst of fetches would stall the sums. */
    struct tile_fetch {
        intptr_t next, term_step, tile_step;
    } later_a, later_b;
    bool fetches_operands, fetches_c;
    int64_t c_ahead;
};

SIMD_INLINE void tile_fetch_c(const struct tiles *tiles, const char *c, struct tile_shape shape) {
    UNROLLED (int r = 0; r < shape.rows; r++)
        UNROLLED (int at = 0; at < shape.vectors * VEC_BYTES; at += LINE_BYTES)
            fetch_to_l2(c, tiles->c_ahead + r * tiles->c.row + at);
}

/* Hides where a value came from. gcc would otherwise work out every address of a tile before the
 * loop over tiles, and keep them on the stack, which costs more than a small tile's sums. */
#define OPAQUE(value) __asm__ volatile("" : "+r"(value))

SIMD_INLINE void tile_sum(tile_sums sums, struct tile_shape shape, const struct tiles *tiles,
                          char *a, char *b, int64_t index) {
    int64_t a_row = tiles->a.row, a_column = tiles->a.column, b_row = tiles->b.row;
    tile_clear(sums, shape);
    if (!tiles->fetches_operands) {
        tile_add_terms(sums, shape, (struct matrices){a, 0, a_row, a_column},
                       (struct matrices){b, 0, b_row}, tiles->depth);
        return;
    }
    intptr_t later_a = tiles->later_a.next + index * tiles->later_a.tile_step;
    intptr_t later_b = tiles->later_b.next + index * tiles->later_b.tile_step;
    ROLLED (int64_t left = tiles->depth; left > 0; left--, a += a_column, b += b_row) {
        fetch_to_l2(NULL, later_a += tiles->later_a.term_step);
        fetch_to_l2(NULL, later_b += tiles->later_b.term_step);
        tile_add_term(sums, shape, a, a_row, b);
    }
}

SIMD_INLINE void tiles_multiply(const struct tiles *tiles, struct tile_shape shape) {
    char *a = tiles->a.data, *b = tiles->b.data, *c = tiles->c.data;
    for (int64_t index = 0; index < tiles->count; index++) {
        OPAQUE(tiles);
        if (tiles->fetches_c)
            tile_fetch_c(tiles, c, shape);
        shape.columns = tiles->columns;
        tile_sums sums;
        tile_sum(sums, shape, tiles, a, b, index);
        OPAQUE(tiles);
        if (shape.end != END_HALF && tiles->streams) {
            UNROLLED (int r = 0; r < shape.rows; r++)
                UNROLLED (int v = 0; v < shape.vectors; v++)
                    vec_stream(c + r * tiles->c.row + v * VEC_BYTES, (vf32)sums[r][v]);
        } else {
            tile_write((struct matrices){c, 0, tiles->c.row}, sums, shape, tiles->mode);
        }
        a += tiles->a.item;
        b += tiles->b.item;
        c += tiles->c.item;
    }
}

SIMD_INLINE int most_rows(int64_t vectors) {
    return VEC_REGISTERS < 32 && vectors > 2 ? 4 : TILE_ROWS;
}

SIMD_INLINE enum tile_end tile_end_for(int64_t columns) {
    if (columns <= LANES)
        return END_MASKED;
    return HAS_HALF_TILES && (columns - 1) % LANES < LANES / 2 ? END_HALF : END_WHOLE;
}

typedef void tiles_fn(const struct tiles *tiles);

/* A shape that this instruction set never uses becomes an empty function. */
#define DEFINE_TILES(rows, vectors, end)                                                           \
    static void multiply_##rows##_##vectors##_##end(const struct tiles *tiles) {                   \
        if ((vectors) <= TILE_VECTORS && (rows) <= most_rows(vectors) &&                           \
            ((end) != END_HALF || HAS_HALF_TILES))                                                 \
            tiles_multiply(tiles, (struct tile_shape){rows, vectors, end});                        \
    }
#define NAME_TILES(rows, vectors, end)                                                             \
    [(vectors)-1][end][(rows)-1] = multiply_##rows##_##vectors##_##end,
#define EACH_HEIGHT(X, ...)                                                                        \
    X(1, __VA_ARGS__)                                                                              \
    X(2, __VA_ARGS__) X(3, __VA_ARGS__) X(4, __VA_ARGS__) X(5, __VA_ARGS__) X(6, __VA_ARGS__)
#define EACH_END(X, vectors) EACH_HEIGHT(X, vectors, END_WHOLE) EACH_HEIGHT(X, vectors, END_HALF)
#define EACH_SHAPE(X) EACH_HEIGHT(X, 1, END_MASKED) EACH_END(X, 2) EACH_END(X, 3) EACH_END(X, 4)
EACH_SHAPE(DEFINE_TILES)
static tiles_fn *const tile_functions[4][3][TILE_ROWS] = {EACH_SHAPE(NAME_TILES)};

SIMD_INLINE bool is_on_lines(int64_t bytes) {
    return bytes % LINE_BYTES == 0;
}

SIMD_INLINE bool streams_rows(const struct product *p) {
    return p->streams && p->mode == PRODUCT_SETS &&
           is_on_lines((intptr_t)p->c.data | p->c.item | p->c.row | p->n * REAL_BYTES);
}

/* Whether a run is so long that its operands are unlikely to be in L2. */
SIMD_INLINE bool is_long_run(const struct product *p) {
    return p->streams ||
           p->count * (p->m * p->k + p->k * p->n + p->m * p->n) * REAL_BYTES > 1 << 20;
}

/* The rows of a block are cut into tiles of about equal heights, since a low tile would wait for
 * its loads. Where two rows share a register, all heights but the last are even. */
struct strip {
    int64_t columns;
    int run_count;
    struct tile_run {
        tiles_fn *function;
        int64_t rows, count;
    } runs[3];
};

static __attribute__((noinline)) void strip_cut(struct strip *strip, int rows, int columns) {
    int vectors = (columns - 1) / LANES + 1, most = most_rows(vectors);
    enum tile_end end = tile_end_for(columns);
    int unit = end == END_HALF ? 2 : 1;
    strip->columns = columns;
    for (strip->run_count = 0; rows > 0; strip->run_count++) {
        int units = (rows - 1) / unit + 1, bands = (rows - 1) / most + 1;
        int height = min_i64(((units - 1) / bands + 1) * unit, rows);
        int count = min_i64((units - 1) % bands + 1, rows / height);
        strip->runs[strip->run_count] =
            (struct tile_run){tile_functions[vectors - 1][end][height - 1], height, count};
        rows -= height * count;
    }
}

/* The strips of a block of rows. They are about equally wide, so that none is a lone vector. */
struct strips {
    int64_t count, narrow_count;
    struct strip narrow, wide, last;
};

static void strips_cut(struct strips *s, int64_t rows, int64_t columns, int64_t most_vectors) {
    int64_t vectors = (columns - 1) / LANES + 1;
    s->count = (vectors - 1) / most_vectors + 1;
    s->narrow_count = s->count - vectors % s->count;
    int64_t narrow = vectors / s->count * LANES;
    int64_t wide = narrow + (s->narrow_count < s->count) * LANES;
    if (s->count > 1) {
        strip_cut(&s->narrow, rows, narrow);
        strip_cut(&s->wide, rows, wide);
    }
    strip_cut(&s->last, rows, wide - (vectors * LANES - columns));
}

/* The rows from `row` of `count` products from `item`. With one product a call takes the tiles of a
 * run, and with more it takes one tile of each. */
SIMD_INLINE void multiply_strips(const struct product *p, const struct strips *strips,
                                 struct tiles *tiles, int64_t item, int64_t count, int64_t row) {
    char *b = p->b.data + item * p->b.item;
    int64_t column = 0;
    for (int64_t s = 0; s < strips->count; s++, column += tiles->columns) {
        const struct strip *strip = s == strips->count - 1     ? &strips->last
                                    : s < strips->narrow_count ? &strips->narrow
                                                               : &strips->wide;
        tiles->columns = strip->columns;
        tiles->a.data = matrices_from(p->a, item, row, 0).data;
        tiles->b.data = b + column * REAL_BYTES;
        tiles->c.data = matrices_from(p->c, item, row, 0).data + column * REAL_BYTES;
        for (const struct tile_run *run = strip->runs; run < strip->runs + strip->run_count;
             run++) {
            int64_t stacked = count == 1 ? run->count : 1;
            tiles->count = count * stacked;
            if (count == 1) {
                tiles->a.item = run->rows * p->a.row;
                tiles->c.item = run->rows * p->c.row;
            }
            for (int64_t done = 0; done < run->count; done += stacked) {
                run->function(tiles);
                tiles->a.data += stacked * run->rows * p->a.row;
                tiles->c.data += stacked * run->rows * p->c.row;
                tiles->later_a.next += stacked * p->k * tiles->later_a.term_step;
                tiles->later_b.next += stacked * p->k * tiles->later_b.term_step;
            }
        }
    }
}

SIMD_INLINE void fetch_aim(struct tile_fetch *fetch, struct matrices x, int64_t item, int64_t count,
                           int64_t depth) {
    fetch->next = (intptr_t)x.data + item * x.item;
    fetch->tile_step = count == 1 ? depth * fetch->term_step : x.item;
}

/* Small products go through each tile a group at a time, which spreads the cost of choosing it. */
static void multiply(const struct product *p) {
    enum { GROUP_BYTES = 8192, MAX_FETCH_BYTES = 128 << 10, LINE_VECTORS = LINE_BYTES / VEC_BYTES };
    if (p->m == 0 || p->n == 0)
        return;
    struct tiles tiles = {p->a, p->b, p->c, .depth = p->k, .mode = p->mode};
    tiles.streams = LINE_VECTORS <= TILE_VECTORS && streams_rows(p);
    tiles.fetches_c = !tiles.streams && is_long_run(p);

    /* Long rows are crossed a few at a time, so that c is written nearly in order. */
    int64_t block_rows = p->n * REAL_BYTES > 512 ? 12 : 72;
    int64_t last_row = (p->m - 1) / block_rows * block_rows;
    int64_t most_vectors = TILE_VECTORS - (tiles.streams ? TILE_VECTORS % LINE_VECTORS : 0);
    struct strips block, last_block;
    if (last_row > 0)
        strips_cut(&block, block_rows, p->n, most_vectors);
    strips_cut(&last_block, p->m - last_row, p->n, most_vectors);

    int64_t bytes = max_i64(p->m * p->n, max_i64(p->m, p->n) * p->k) * REAL_BYTES;
    int64_t group = max_i64(GROUP_BYTES / bytes, 1), ahead = 0;
    if (bytes <= MAX_FETCH_BYTES && p->count > group && is_long_run(p)) {
        int64_t tile_count = ((p->m - 1) / TILE_ROWS + 1) * last_block.count;
        ahead = group;
        tiles.later_a.term_step = (p->m * REAL_BYTES - 1) / tile_count + 1;
        tiles.later_b.term_step = (p->n * REAL_BYTES - 1) / tile_count + 1;
        tiles.c_ahead = ahead * p->c.item;
    }
    tiles.fetches_operands = ahead > 0;

    for (int64_t item = 0; item < p->count; item += group) {
        int64_t count = min_i64(group, p->count - item);
        if (count == 1)
            tiles.b.item = 0;
        fetch_aim(&tiles.later_a, p->a, item + ahead, count, p->k);
        fetch_aim(&tiles.later_b, p->b, item + ahead, count, p->k);
        for (int64_t row = 0; row <= last_row; row += block_rows)
            multiply_strips(p, row < last_row ? &block : &last_block, &tiles, item, count, row);
    }
    if (tiles.streams)
        vec_stream_fence();
}
