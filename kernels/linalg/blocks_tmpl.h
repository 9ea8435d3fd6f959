/* Products whose b is too large for the tiles to read where it lies. Part of dense_tmpl.h.
 *
 * A block of b that fits L2 is packed into strips one tile wide, and bands of a pass over it. If
 * the rows of a are contiguous, nothing else is copied. */
#pragma once

#define STRIP_BYTES (TILE_VECTORS * VEC_BYTES)
#define MAX_TERMS 320
#define COPIED_ROWS 48
/* An odd number of lines, to spread over the cache's sets. */
#define COPIED_ROW_BYTES (MAX_TERMS * REAL_BYTES | LINE_BYTES)
_Static_assert(COPIED_ROWS *COPIED_ROW_BYTES <= DENSE_BANDS_BYTES, "the copied rows fit");

static void copy(corelane_dtype dtype, struct matrices to, struct matrices from, int64_t rows,
                 int64_t columns);

SIMD_INLINE struct matrices strip_at(char *packed, int64_t depth, int64_t column) {
    return (struct matrices){packed + column * depth * REAL_BYTES, 0, STRIP_BYTES, REAL_BYTES};
}

static void pack_strips(const struct product *p, char *packed) {
    enum { ROWS_AHEAD = 4 };
    int64_t whole = p->b.column == REAL_BYTES ? p->n / TILE_COLUMNS * TILE_COLUMNS : 0;
    for (int64_t i = 0; i < p->k; i++)
        for (int64_t j = 0; j < whole; j += TILE_COLUMNS) {
            char *to = strip_at(packed, p->k, j).data + i * STRIP_BYTES;
            const char *from = matrices_from(p->b, 0, i, j).data;
            UNROLLED (int at = 0; at < STRIP_BYTES; at += VEC_BYTES) {
                fetch_to_l2(from, ROWS_AHEAD * p->b.row + at);
                VEC(store)(to + at, VEC(load)(from + at));
            }
        }
    for (int64_t j = whole; j < p->n; j += TILE_COLUMNS)
        copy(p->dtype, strip_at(packed, p->k, j), matrices_from(p->b, 0, 0, j), p->k,
             min_i64(p->n - j, TILE_COLUMNS));
}

/* A whole tile. While it sums, it fetches its part of c, and `lines` of the next band of a. */
static __attribute__((noinline)) void strip_multiply(const struct product *p, char *a,
                                                     const char *b, char *c, int64_t first_line,
                                                     int64_t lines) {
    enum { UNROLL = 4 };
    const struct tile_shape shape = {TILE_ROWS, TILE_VECTORS, END_WHOLE, TILE_COLUMNS};
    int64_t a_row = p->a.row, c_row = p->c.row, depth = p->k;
    const char *next_a = a + first_line * LINE_BYTES;
    tile_sums sums;
    tile_clear(sums, shape);
    for (int64_t step = 0; depth >= UNROLL; depth -= UNROLL, step++) {
        if (step < TILE_ROWS) {
            UNROLLED (int at = 0; at < STRIP_BYTES; at += LINE_BYTES)
                fetch_to_l2(c, step * c_row + at);
            fetch_to_l2(c, step * c_row + STRIP_BYTES - 1);
        } else if (step - TILE_ROWS < lines) {
            UNROLLED (int r = TILE_ROWS; r < 2 * TILE_ROWS; r++)
                fetch_to_l2(next_a, r * a_row + (step - TILE_ROWS) * LINE_BYTES);
        }
        UNROLLED (int u = 0; u < UNROLL; u++, a += REAL_BYTES, b += STRIP_BYTES) {
            tile_add_term(sums, shape, a, a_row, b);
        }
    }
    for (; depth > 0; depth--, a += REAL_BYTES, b += STRIP_BYTES)
        tile_add_term(sums, shape, a, a_row, b);
    tile_write((struct matrices){c, 0, c_row, REAL_BYTES}, sums, shape, p->mode);
}

static void multiply_bands(const struct product *p, char *packed) {
    int64_t lines = (p->k * REAL_BYTES / LINE_BYTES + 1) / max_i64(p->n / TILE_COLUMNS, 1) + 1;
    for (int64_t i = 0; i < p->m; i += TILE_ROWS) {
        int64_t rows = min_i64(p->m - i, TILE_ROWS), j = 0;
        for (; rows == TILE_ROWS && j + TILE_COLUMNS <= p->n; j += TILE_COLUMNS)
            strip_multiply(p, p->a.data + i * p->a.row, strip_at(packed, p->k, j).data,
                           matrices_from(p->c, 0, i, j).data, j / TILE_COLUMNS * lines, lines);
        for (; j < p->n; j += TILE_COLUMNS) {
            struct product edge = product_part(*p, i, rows, j, p->n - j);
            edge.b = strip_at(packed, p->k, j);
            edge.n = min_i64(edge.n, TILE_COLUMNS);
            multiply(&edge);
        }
    }
}

/* Rows of a that are not contiguous are copied a few bands at a time. The copy reads short pieces
 * that lie far apart, which the processor cannot foresee, so each band fetches some for the next.
 */
static void multiply_copied_bands(const struct product *p, char *packed) {
    struct matrices rows = {packed + DENSE_BLOCK_BYTES, 0, COPIED_ROW_BYTES, REAL_BYTES};
    for (int64_t i = 0; i < p->m; i += COPIED_ROWS) {
        struct product part = product_part(*p, i, min_i64(p->m - i, COPIED_ROWS), 0, p->n);
        struct matrices next = matrices_from(part.a, 0, part.m, 0);
        copy(p->dtype, rows, part.a, part.m, p->k);
        part.a = rows;
        for (int64_t row = 0, term = 0; row < part.m; row += TILE_ROWS) {
            for (; term < p->k * (row + TILE_ROWS) / COPIED_ROWS; term++)
                for (int64_t at = 0; at <= COPIED_ROWS; at += LINE_BYTES / REAL_BYTES)
                    fetch_to_l2(next.data, term * next.column + at * next.row);
            struct product band =
                product_part(part, row, min_i64(part.m - row, TILE_ROWS), 0, p->n);
            multiply_bands(&band, packed);
        }
    }
}

/* The terms are cut by their number alone, so no sum depends on how the product was cut. */
static void multiply_large(const struct product *p, void *scratch) {
    int64_t layers = (p->k - 1) / MAX_TERMS + 1, strips = (p->n - 1) / TILE_COLUMNS + 1;
    int64_t most_strips = DENSE_BLOCK_BYTES / (((p->k - 1) / layers + 1) * STRIP_BYTES);
    int64_t blocks = (strips - 1) / most_strips + 1;
    for (int64_t block = 0; block < blocks; block++) {
        int64_t left = piece_start(strips, blocks, block) * TILE_COLUMNS;
        int64_t right = min_i64(piece_start(strips, blocks, block + 1) * TILE_COLUMNS, p->n);
        for (int64_t layer = 0; layer < layers; layer++) {
            int64_t first = piece_start(p->k, layers, layer);
            struct product part =
                product_terms(product_part(*p, 0, p->m, left, right - left), first,
                              piece_start(p->k, layers, layer + 1) - first);
            pack_strips(&part, scratch);
            if (p->a.column == REAL_BYTES)
                multiply_bands(&part, scratch);
            else
                multiply_copied_bands(&part, scratch);
        }
    }
}
