/* Small systems side by side, one in each lane. Part of dense_tmpl.h.
 *
 * A group of systems is transposed into matrices whose elements are vectors, so the arithmetic is
 * that of one scalar LU (Crout's order, four columns at a time) and no lane is wasted on a short
 * row. Lanes choose their own pivots, and exchange rows by blending. */
#pragma once

#include <math.h>

#define PANEL 4

/* A row-major matrix of vectors. */
struct grid {
    vec *data;
    int64_t lead;
};

SIMD_INLINE vec *grid_at(struct grid grid, int64_t i, int64_t j) {
    return grid.data + i * grid.lead + j;
}

SIMD_INLINE struct grid grid_from(struct grid grid, int64_t i, int64_t j) {
    return (struct grid){grid_at(grid, i, j), grid.lead};
}

struct group {
    int64_t n, k;
    struct grid a, b;
    vec_int *pivots;
    vec_int is_singular;
    vec mark;
    const char *upcoming[2]; /* the next group's a and b, fetched a slice with each column */
    int64_t slice_bytes[2];
};

/* Lanes past `count` repeat the last matrix, so they need no care of their own. */
SIMD_INLINE void find_lines(char *lines[LANES], struct matrices x, int64_t count) {
    UNROLLED for (int l = 0; l < LANES; l++) lines[l] = x.data + min_i64(l, count - 1) * x.item;
}

/* Moves `length` contiguous elements of each line, at least a QUAD, to vectors `step` apart. */
SIMD_INLINE void load_run(vec *to, int64_t step, char *const lines[LANES], int64_t at,
                          int64_t length) {
    for (int64_t next = 0; next < length; next += QUAD) {
        int64_t first = min_i64(next, length - QUAD);
        vec v[QUAD];
        VEC(load_transposed)(v, lines, at + first * REAL_BYTES);
        UNROLLED for (int e = 0; e < QUAD; e++) to[(first + e) * step] = v[e];
    }
}

static void grid_load(struct grid to, const struct matrices *from, int64_t count, int64_t rows,
                      int64_t columns) {
    char *lines[LANES];
    find_lines(lines, *from, count);
    bool has_rows = from->column == REAL_BYTES || columns == 1;
    if (has_rows && from->row == columns * REAL_BYTES && to.lead == columns) {
        columns *= rows;
        rows = 1;
    }
    if (has_rows && columns >= QUAD) {
        for (int64_t i = 0; i < rows; i++)
            load_run(grid_at(to, i, 0), 1, lines, i * from->row, columns);
    } else if (from->row == REAL_BYTES && rows >= QUAD) {
        for (int64_t j = 0; j < columns; j++)
            load_run(grid_at(to, 0, j), to.lead, lines, j * from->column, rows);
    } else {
        int64_t step = has_rows ? REAL_BYTES : from->column;
        for (int64_t i = 0; i < rows; i++)
            for (int64_t j = 0; j < columns; j++) {
                vec v = {0};
                UNROLLED for (int l = 0; l < LANES; l++) v[l] =
                    *real_at(lines[l] + i * from->row + j * step);
                *grid_at(to, i, j) = v;
            }
    }
}

static void grid_store(struct matrices to, struct grid from, int64_t count, int64_t rows,
                       int64_t columns) {
    char *lines[LANES];
    find_lines(lines, to, count);
    if (from.lead == columns) {
        columns *= rows;
        rows = 1;
    }
    for (int64_t i = 0; i < rows; i++) {
        const vec *row = grid_at(from, i, 0);
        for (int64_t next = 0; columns >= QUAD && next < columns; next += QUAD) {
            int64_t first = min_i64(next, columns - QUAD);
            VEC(store_transposed)(lines, i * to.row + first * REAL_BYTES, row + first);
        }
        for (int64_t j = 0; columns < QUAD && j < columns; j++)
            for (int l = 0; l < LANES; l++)
                real_at(lines[l] + i * to.row)[j] = row[j][l];
    }
}

/* c (rows, columns) -= a (rows, depth) * b (depth, columns), in registers. */
SIMD_INLINE void grid_update_tile(struct grid c, struct grid a, struct grid b, int rows,
                                  int columns, int64_t depth) {
    vec sums[PANEL][PANEL];
    UNROLLED for (int i = 0; i < rows; i++) UNROLLED for (int j = 0; j < columns; j++) sums[i][j] =
        *grid_at(c, i, j);
    for (int64_t p = 0; p < depth; p++)
        UNROLLED for (int i = 0; i < rows; i++) UNROLLED for (int j = 0; j < columns; j++)
            sums[i][j] = VEC(fma)(-*grid_at(a, i, p), *grid_at(b, p, j), sums[i][j]);
    UNROLLED for (int i = 0; i < rows; i++) UNROLLED for (int j = 0; j < columns; j++) *
        grid_at(c, i, j) = sums[i][j];
}

SIMD_INLINE void grid_update_band(struct grid c, struct grid a, struct grid b, int rows,
                                  int64_t columns, int64_t depth) {
    int64_t j = 0;
    for (; j + 2 <= columns; j += 2)
        grid_update_tile(grid_from(c, 0, j), a, grid_from(b, 0, j), rows, 2, depth);
    if (j < columns)
        grid_update_tile(grid_from(c, 0, j), a, grid_from(b, 0, j), rows, 1, depth);
}

static void grid_update(struct grid c, struct grid a, struct grid b, int64_t rows, int64_t columns,
                        int64_t depth) {
    int64_t i = 0;
    for (; i + PANEL <= rows; i += PANEL)
        grid_update_band(grid_from(c, i, 0), grid_from(a, i, 0), b, PANEL, columns, depth);
    if ((rows - i) & 2)
        grid_update_band(grid_from(c, i, 0), grid_from(a, i, 0), b, 2, columns, depth);
    if (rows & 1)
        grid_update_band(grid_from(c, rows - 1, 0), grid_from(a, rows - 1, 0), b, 1, columns,
                         depth);
}

/* The rows that some lane exchanges with the current one, and in which lanes. */
struct partners {
    int64_t count, rows[LANES];
    vec_int lanes[LANES];
};

SIMD_INLINE void exchange_columns(struct grid grid, int64_t row, const struct partners *partners,
                                  int columns) {
    vec old[PANEL], new[PANEL];
    UNROLLED for (int j = 0; j < columns; j++) old[j] = new[j] = *grid_at(grid, row, j);
    for (int64_t p = 0; p < partners->count; p++) {
        vec *other = grid_at(grid, partners->rows[p], 0);
        vec_int lanes = partners->lanes[p];
        UNROLLED for (int j = 0; j < columns; j++) {
            vec_int change = ((vec_int)other[j] ^ (vec_int)old[j]) & lanes;
            new[j] = (vec)((vec_int) new[j] ^ change);
            other[j] = (vec)((vec_int)other[j] ^ change);
        }
    }
    UNROLLED for (int j = 0; j < columns; j++) * grid_at(grid, row, j) = new[j];
}

SIMD_INLINE void exchange_rows(struct grid grid, int64_t row, const struct partners *partners,
                               int64_t columns) {
    int64_t j = 0;
    for (; j + PANEL <= columns; j += PANEL)
        exchange_columns(grid_from(grid, 0, j), row, partners, PANEL);
    for (; j < columns; j++)
        exchange_columns(grid_from(grid, 0, j), row, partners, 1);
}

SIMD_INLINE vec magnitude(vec v) {
    return (vec)((vec_int)v & ~(vec_int)VEC(splat)(-0.0F));
}

/* Brings each lane's largest element of column j, the first among equals, to the diagonal. */
SIMD_INLINE void pivot(struct group *g, int64_t n, int64_t j) {
    vec largest = magnitude(*grid_at(g->a, j, j));
    vec_int here = (lane_int)j + (vec_int){0}, chosen = here, row = here;
    for (int64_t i = j + 1; i < n; i++) {
        vec size = magnitude(*grid_at(g->a, i, j));
        row += 1;
        chosen = (vec_int)VEC(select)(size > largest, (vec)row, (vec)chosen);
        largest = VEC(max)(size, largest);
    }
    g->pivots[j] = chosen;
    if (!vec_any((vi32)(chosen != here)))
        return;

    /* Whichever list is shorter: every row below, or one row for each lane. */
    struct partners partners;
    partners.count = min_i64(n - j - 1, LANES);
    vec_int lane_numbers = {0};
    UNROLLED for (int l = 0; l < LANES; l++) lane_numbers[l] = l;
    for (int64_t p = 0; p < partners.count; p++) {
        bool by_row = n - j - 1 <= LANES;
        partners.rows[p] = by_row ? j + 1 + p : g->pivots[j][p];
        partners.lanes[p] = by_row ? chosen == (lane_int)(j + 1 + p) : lane_numbers == (lane_int)p;
    }
    exchange_rows(g->a, j, &partners, n);
    exchange_rows(g->b, j, &partners, g->k);
}

/* A zero pivot divides as 1, so that only bad input or overflow makes a NaN. */
SIMD_INLINE vec divisor_for(vec diagonal) {
    return VEC(select)(diagonal == 0, VEC(splat)(1), diagonal);
}

SIMD_INLINE void fetch_slice(struct group *g) {
    UNROLLED for (int m = 0; m < 2; m++) {
        for (int64_t at = 0; at < g->slice_bytes[m]; at += LINE_BYTES)
            __builtin_prefetch(g->upcoming[m] + at, 0, 2);
        g->upcoming[m] += g->slice_bytes[m];
    }
}

/* Applies the inverse of the unit lower triangle of `corner` to `width` rows of x. */
SIMD_INLINE void substitute_forward(struct grid corner, struct grid x, int width, int64_t columns) {
    for (int64_t j = 0; j < columns; j++) {
        vec v[PANEL];
        UNROLLED for (int i = 0; i < width; i++) {
            v[i] = *grid_at(x, i, j);
            UNROLLED for (int p = 0; p < i; p++) v[i] =
                VEC(fma)(-*grid_at(corner, i, p), v[p], v[i]);
            *grid_at(x, i, j) = v[i];
        }
    }
}

/* Finishes `width` columns of L from column j, and as many rows of U and of the forward solution.
 * A value that is not finite anywhere in a spreads to a pivot, so only those are tested. */
SIMD_INLINE void factor_panel(struct group *g, int64_t n, int64_t j, int width) {
    struct grid a = g->a, corner = grid_from(a, j, j), left = grid_from(a, j, 0);
    if (j > 0)
        grid_update(corner, left, grid_from(a, 0, j), n - j, width, j);
    UNROLLED for (int c = 0; c < width; c++) {
        fetch_slice(g);
        pivot(g, n, j + c);
        vec top[PANEL];
        UNROLLED for (int p = c; p < width; p++) top[p] = *grid_at(corner, c, p);
        g->is_singular |= top[c] == 0;
        g->mark = mark_non_finite(g->mark, top[c]);
        vec divisor = divisor_for(top[c]);
        for (int64_t i = c + 1; i < n - j; i++) {
            vec *row = grid_at(corner, i, 0);
            row[c] /= divisor;
            UNROLLED for (int p = c + 1; p < width; p++) row[p] = VEC(fma)(-row[c], top[p], row[p]);
        }
    }
    if (j > 0) {
        grid_update(grid_from(corner, 0, width), left, grid_from(a, 0, j + width), width,
                    n - j - width, j);
        grid_update(grid_from(g->b, j, 0), left, g->b, width, g->k, j);
    }
    substitute_forward(corner, grid_from(corner, 0, width), width, n - j - width);
    substitute_forward(corner, grid_from(g->b, j, 0), width, g->k);
}

/* Solves `width` rows from row i, given all those below. */
SIMD_INLINE void substitute_back(struct group *g, int64_t n, int64_t i, int width) {
    struct grid corner = grid_from(g->a, i, i), x = grid_from(g->b, i, 0);
    if (i + width < n)
        grid_update(x, grid_from(corner, 0, width), grid_from(x, width, 0), width, g->k,
                    n - i - width);
    vec divisors[PANEL], mark = g->mark;
    UNROLLED for (int r = 0; r < width; r++) divisors[r] = divisor_for(*grid_at(corner, r, r));
    for (int64_t j = 0; j < g->k; j++) {
        vec v[PANEL];
        UNROLLED for (int r = width - 1; r >= 0; r--) {
            v[r] = *grid_at(x, r, j);
            UNROLLED for (int p = width - 1; p > r; p--) v[r] =
                VEC(fma)(-*grid_at(corner, r, p), v[p], v[r]);
            v[r] /= divisors[r];
            *grid_at(x, r, j) = v[r];
            mark = mark_non_finite(mark, v[r]);
        }
    }
    g->mark = mark;
}

/* The odd columns come first and singly, where they have the least to sum. */
static void solve_group(struct group *g) {
    int64_t n = g->n, j = 0;
    for (; j < n % PANEL; j++)
        factor_panel(g, n, j, 1);
    for (; j < n; j += PANEL)
        factor_panel(g, n, j, PANEL);
    for (; n - j < n % PANEL; j--)
        substitute_back(g, n, j - 1, 1);
    for (; j > 0; j -= PANEL)
        substitute_back(g, n, j - PANEL, PANEL);
}

static void store_factors(const struct systems *s, const struct group *g, int64_t first) {
    int64_t count = min_i64(s->factored_count - first, LANES);
    if (s->lu.data)
        grid_store(matrices_from(s->lu, first, 0, 0), g->a, count, g->n, g->n);
    for (int64_t l = 0; s->pivots.data && l < count; l++) {
        int32_t *pivots = (int32_t *)matrices_from(s->pivots, first + l, 0, 0).data;
        for (int64_t j = 0; j < g->n; j++)
            pivots[j] = (int32_t)g->pivots[j][l] + 1;
    }
}

static void store_solutions(const struct systems *s, const struct group *g, int64_t first,
                            int64_t count) {
    vec_int is_bad = is_marked(g->mark), has_failed = is_bad | g->is_singular;
    if (vec_any((vi32)has_failed))
        for (int64_t at = 0; at < g->n * g->b.lead; at++)
            g->b.data[at] = VEC(select)(has_failed, VEC(splat)(NAN), g->b.data[at]);
    vec_int status = (is_bad & SOLVE_NOT_FINITE) | (~is_bad & g->is_singular & SOLVE_SINGULAR);
    for (int64_t l = 0; l < count; l++)
        s->status[first + l] = (int32_t)status[l];
    grid_store(matrices_from(s->x, first, 0, 0), g->b, count, g->n, g->k);
}

/* What each column fetches of the next group, which is worth it only if that has no gaps. */
static int64_t slice_bytes(struct matrices x, int64_t n, int64_t columns) {
    return x.item == n * columns * REAL_BYTES ? columns * VEC_BYTES : 0;
}

static void solve(const struct systems *s, void *scratch) {
    struct group g = {.n = s->n, .k = s->k, .a = {scratch, dense_solve_lead(s->n)}};
    g.b = (struct grid){grid_at(g.a, g.n, 0), dense_solve_lead(g.k)};
    g.pivots = (vec_int *)grid_at(g.b, g.n, 0);
    g.slice_bytes[0] = slice_bytes(s->a, g.n, g.n);
    g.slice_bytes[1] = slice_bytes(s->b, g.n, g.k);
    for (int64_t first = 0; first < s->count; first += LANES) {
        int64_t count = min_i64(s->count - first, LANES);
        struct matrices a = matrices_from(s->a, first, 0, 0), b = matrices_from(s->b, first, 0, 0);
        grid_load(g.a, &a, count, g.n, g.n);
        grid_load(g.b, &b, count, g.n, g.k);
        g.upcoming[0] = a.data + count * a.item;
        g.upcoming[1] = b.data + count * b.item;
        g.is_singular = (vec_int){0};
        g.mark = (vec){0};
        solve_group(&g);
        store_solutions(s, &g, first, count);
        if (first < s->factored_count)
            store_factors(s, &g, first);
    }
}
