/* Substitution in register tiles. Part of dense_tmpl.h. */
#pragma once

/* A tile has two vectors at most, and a height that divides the widths of panels. */
#define SUBSTITUTED_ROWS (VEC_REGISTERS / 4)

/* Solves a tile of x from row `first`, given all the rows before. */
SIMD_INLINE void tile_substitute(const struct triangle *s, struct matrices x, int64_t first,
                                 struct tile_shape shape) {
    tile_sums sums;
    tile_clear(sums, shape);
    tile_add_terms(sums, shape, matrices_from(s->t, 0, first, 0), x, first);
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
                                  enum tile_end end) {
    struct matrices x = matrices_from(s->x, 0, 0, column);
    int64_t columns = end == END_MASKED ? s->columns - column : vectors * LANES, row = 0;
    for (; row < s->n % SUBSTITUTED_ROWS; row++)
        tile_substitute(s, x, row, (struct tile_shape){1, vectors, end, columns});
    for (; row < s->n; row += SUBSTITUTED_ROWS)
        tile_substitute(s, x, row, (struct tile_shape){SUBSTITUTED_ROWS, vectors, end, columns});
}

static void substitute(const struct triangle *triangle) {
    struct triangle s = *triangle;
    int64_t column = 0;
    for (; column + 2 * LANES <= s.columns; column += 2 * LANES)
        substitute_strip(&s, column, 2, END_WHOLE);
    for (; column + LANES <= s.columns; column += LANES)
        substitute_strip(&s, column, 1, END_WHOLE);
    if (column < s.columns)
        substitute_strip(&s, column, 1, END_MASKED);
}
