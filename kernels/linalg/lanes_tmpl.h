/* Small systems side by side, one in each lane. Part of dense_tmpl.h.
 *
 * A group of systems is transposed into matrices whose elements are vectors, so the arithmetic is
 * that of one scalar LU (right-looking, four columns at a time) and no lane is wasted on a short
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

/* Up to LANES systems. */
struct system_group {
    int64_t n, k;
    struct grid a, b;
    vec_int *pivots;
    vec_int is_singular;
    vec mark;                /* see mark_non_finite */
    const char *upcoming[3]; /* the next group's a, b and x, fetched a slice with each column */
    int64_t slice_bytes[3];
};

/* Lanes past `count` repeat the last matrix, so they need no care of their own. */
SIMD_INLINE void find_lines(char *lines[LANES], struct matrices x, int64_t count) {
    UNROLLED (int l = 0; l < LANES; l++)
        lines[l] = x.data + min_i64(l, count - 1) * x.item;
}

/* Moves `length` contiguous elements of each line, at least a QUAD, to vectors `step` apart. */
SIMD_INLINE void load_run(vec *to, int64_t step, char *const lines[LANES], int64_t at,
                          int64_t length) {
    for (int64_t next = 0; next < length; next += QUAD) {
        int64_t first = min_i64(next, length - QUAD);
        vec v[QUAD];
        VEC(load_transposed)(v, lines, at + first * REAL_BYTES);
        UNROLLED (int e = 0; e < QUAD; e++)
            to[(first + e) * step] = v[e];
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
                UNROLLED (int l = 0; l < LANES; l++)
                    v[l] = *real_at(lines[l] + i * from->row + j * step);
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

/* The rows that some lane exchanges with the current one, and in which lanes. */
struct partners {
    int64_t count, rows[LANES];
    vec_int lanes[LANES];
};

SIMD_INLINE void exchange_columns(struct grid grid, int64_t row, const struct partners *partners,
                                  int columns) {
    vec own[PANEL], taken[PANEL];
    UNROLLED (int j = 0; j < columns; j++)
        own[j] = taken[j] = *grid_at(grid, row, j);
    for (int64_t p = 0, count = partners->count; p < count; p++) {
        vec *other = grid_at(grid, partners->rows[p], 0);
        vec_int lanes = partners->lanes[p];
        UNROLLED (int j = 0; j < columns; j++) {
            vec theirs = other[j];
            taken[j] = VEC(select)(lanes, theirs, taken[j]);
            other[j] = VEC(select)(lanes, own[j], theirs);
        }
    }
    UNROLLED (int j = 0; j < columns; j++)
        *grid_at(grid, row, j) = taken[j];
}

SIMD_INLINE vec magnitude(vec v) {
    return (vec)((vec_int)v & ~(vec_int)VEC(splat)(-0.0F));
}

/* Chooses each lane's largest element of column j, the first among equals. */
SIMD_INLINE void choose_pivots(struct system_group *g, int64_t j) {
    vec largest = magnitude(*grid_at(g->a, j, j));
    vec_int chosen = (lane_int)j + (vec_int){0}, row = chosen;
    for (int64_t i = j + 1; i < g->n; i++) {
        vec size = magnitude(*grid_at(g->a, i, j));
        row += 1;
        chosen = (vec_int)VEC(select)(size > largest, (vec)row, (vec)chosen);
        largest = VEC(max)(size, largest);
    }
    g->pivots[j] = chosen;
}

/* Lists whichever is shorter: every row below row j, or one row for each lane. */
SIMD_INLINE void find_partners(const struct system_group *g, int64_t j, struct partners *partners) {
    int64_t below = g->n - j - 1;
    vec_int chosen = g->pivots[j];
    partners->count = vec_any((vi32)(chosen != (lane_int)j)) ? min_i64(below, LANES) : 0;
    if (below > LANES) {
        UNROLLED (int l = 0; l < LANES; l++) {
            partners->rows[l] = g->pivots[j][l];
            partners->lanes[l] = lane_numbers() == l;
        }
        return;
    }
    for (int64_t p = 0; p < below; p++) {
        partners->rows[p] = j + 1 + p;
        partners->lanes[p] = chosen == (lane_int)(j + 1 + p);
    }
}

/* A zero pivot divides as 1, so that only bad input or overflow makes a NaN. */
SIMD_INLINE vec divisor_for(vec diagonal) {
    return VEC(select)(diagonal == 0, VEC(splat)(1), diagonal);
}

SIMD_INLINE void fetch_slice(struct system_group *g) {
    UNROLLED (int m = 0; m < 3; m++) {
        for (int64_t at = 0; at < g->slice_bytes[m]; at += LINE_BYTES)
            fetch_to_l2(g->upcoming[m], at);
        g->upcoming[m] += g->slice_bytes[m];
    }
}

/* `width` columns of L from column `first`, and the exchanges that made them. */
struct panel {
    int64_t first, n;
    struct grid l;
    struct partners partners[PANEL];
};

/* Applies the panel to a few columns of x, which stay in L1 from the exchanges to the update. */
SIMD_INLINE void apply_to_columns(const struct panel *panel, int width, struct grid x,
                                  int columns) {
    int64_t first = panel->first, n = panel->n;
    struct grid l = panel->l;
    for (int r = 0; r < width; r++)
        exchange_columns(x, first + r, &panel->partners[r], columns);
    vec u[PANEL][PANEL];
    UNROLLED (int r = 0; r < width; r++)
        UNROLLED (int c = 0; c < columns; c++) {
            u[r][c] = *grid_at(x, first + r, c);
            UNROLLED (int p = 0; p < r; p++)
                u[r][c] = VEC(fma)(-*grid_at(l, first + r, p), u[p][c], u[r][c]);
            *grid_at(x, first + r, c) = u[r][c];
        }
    for (int64_t i = first + width; i < n; i++) {
        vec *row = grid_at(x, i, 0), sums[PANEL];
        UNROLLED (int c = 0; c < columns; c++)
            sums[c] = row[c];
        UNROLLED (int p = 0; p < width; p++)
            UNROLLED (int c = 0; c < columns; c++)
                sums[c] = VEC(fma)(-*grid_at(l, i, p), u[p][c], sums[c]);
        UNROLLED (int c = 0; c < columns; c++)
            row[c] = sums[c];
    }
}

SIMD_INLINE void apply_panel(const struct panel *panel, int width, struct grid x, int64_t columns) {
    enum { AT_ONCE = VEC_REGISTERS / 8 };
    int64_t j = 0;
    for (; j + AT_ONCE <= columns; j += AT_ONCE)
        apply_to_columns(panel, width, grid_from(x, 0, j), AT_ONCE);
    for (; j < columns; j++)
        apply_to_columns(panel, width, grid_from(x, 0, j), 1);
}

/* Factors `width` columns from column j, and applies them to the rest of a and to b. A value that
 * is not finite anywhere in a spreads to a pivot, so only those are tested. */
SIMD_INLINE void factor_panel(struct system_group *g, int64_t j, int width) {
    struct panel panel;
    panel.first = j;
    int64_t n = panel.n = g->n;
    struct grid l = panel.l = grid_from(g->a, 0, j);
    UNROLLED (int c = 0; c < width; c++) {
        fetch_slice(g);
        choose_pivots(g, j + c);
        find_partners(g, j + c, &panel.partners[c]);
        exchange_columns(l, j + c, &panel.partners[c], width);
        vec top[PANEL];
        UNROLLED (int p = c; p < width; p++)
            top[p] = *grid_at(l, j + c, p);
        g->is_singular |= top[c] == 0;
        g->mark = mark_non_finite(g->mark, top[c]);
        vec divisor = divisor_for(top[c]);
        for (int64_t i = j + c + 1; i < n; i++) {
            vec *row = grid_at(l, i, 0);
            row[c] /= divisor;
            UNROLLED (int p = c + 1; p < width; p++)
                row[p] = VEC(fma)(-row[c], top[p], row[p]);
        }
    }
    for (int is_b = 0; is_b < 2; is_b++)
        apply_panel(&panel, width, is_b ? g->b : grid_from(l, 0, width),
                    is_b ? g->k : n - j - width);
}

/* Solves `width` rows from row i in a few columns of x, given all the rows below. */
SIMD_INLINE void solve_columns(struct system_group *g, int64_t i, int width, struct grid x,
                               int columns) {
    struct grid u = grid_from(g->a, i, 0);
    vec sums[PANEL][2];
    UNROLLED (int r = 0; r < width; r++)
        UNROLLED (int c = 0; c < columns; c++)
            sums[r][c] = *grid_at(x, i + r, c);
    for (int64_t p = g->n - 1; p >= i + width; p--)
        UNROLLED (int r = 0; r < width; r++)
            UNROLLED (int c = 0; c < columns; c++)
                sums[r][c] = VEC(fma)(-*grid_at(u, r, p), *grid_at(x, p, c), sums[r][c]);
    UNROLLED (int r = width - 1; r >= 0; r--)
        UNROLLED (int c = 0; c < columns; c++) {
            UNROLLED (int p = width - 1; p > r; p--)
                sums[r][c] = VEC(fma)(-*grid_at(u, r, i + p), sums[p][c], sums[r][c]);
            *grid_at(x, i + r, c) = sums[r][c] /= divisor_for(*grid_at(u, r, i + r));
        }
}

SIMD_INLINE void substitute_back(struct system_group *g, int64_t i, int width) {
    int64_t j = 0;
    for (; j + 2 <= g->k; j += 2)
        solve_columns(g, i, width, grid_from(g->b, 0, j), 2);
    if (j < g->k)
        solve_columns(g, i, width, grid_from(g->b, 0, j), 1);
}

SIMD_INLINE void exchange_where(vec_int lanes, vec *a, vec *b) {
    vec from_a = *a;
    *a = VEC(select)(lanes, *b, from_a);
    *b = VEC(select)(lanes, from_a, *b);
}

/* Factors systems of up to PANEL rows, held in registers. */
SIMD_INLINE void factor_held(struct system_group *g, vec a[PANEL][PANEL], vec_int chosen[PANEL],
                             int n) {
    UNROLLED (int j = 0; j < n; j++) {
        vec largest = magnitude(a[j][j]);
        chosen[j] = j + (vec_int){0};
        UNROLLED (int i = j + 1; i < n; i++) {
            chosen[j] = (vec_int)VEC(select)(magnitude(a[i][j]) > largest, (vec)(i + (vec_int){0}),
                                             (vec)chosen[j]);
            largest = VEC(max)(magnitude(a[i][j]), largest);
        }
        g->pivots[j] = chosen[j];
        UNROLLED (int i = j + 1; i < n; i++)
            UNROLLED (int c = 0; c < n; c++)
                exchange_where(chosen[j] == i, &a[j][c], &a[i][c]);
        g->is_singular |= a[j][j] == 0;
        g->mark = mark_non_finite(g->mark, a[j][j]);
        UNROLLED (int i = j + 1; i < n; i++) {
            a[i][j] /= divisor_for(a[j][j]);
            UNROLLED (int c = j + 1; c < n; c++)
                a[i][c] = VEC(fma)(-a[i][j], a[j][c], a[i][c]);
        }
        fetch_slice(g);
    }
}

SIMD_INLINE void solve_held(struct system_group *group, int n) {
    struct system_group g = *group;
    vec a[PANEL][PANEL], x[PANEL];
    vec_int chosen[PANEL] = {0};
    UNROLLED (int at = 0; at < n * n; at++)
        a[at / n][at % n] = g.a.data[at];
    factor_held(&g, a, chosen, n);
    UNROLLED (int at = 0; at < n * n; at++)
        g.a.data[at] = a[at / n][at % n];
    for (int64_t c = 0; c < g.k; c++) {
        UNROLLED (int i = 0; i < n; i++)
            x[i] = *grid_at(g.b, i, c);
        UNROLLED (int i = 0; i < n; i++) {
            UNROLLED (int below = i + 1; below < n; below++)
                exchange_where(chosen[i] == below, &x[i], &x[below]);
            UNROLLED (int p = 0; p < i; p++)
                x[i] = VEC(fma)(-a[i][p], x[p], x[i]);
        }
        UNROLLED (int i = n - 1; i >= 0; i--) {
            UNROLLED (int p = n - 1; p > i; p--)
                x[i] = VEC(fma)(-a[i][p], x[p], x[i]);
            *grid_at(g.b, i, c) = x[i] /= divisor_for(a[i][i]);
        }
    }
    group->mark = g.mark;
    group->is_singular = g.is_singular;
}

/* The odd columns come last and singly, where the least is left. */
static void solve_group(struct system_group *g) {
    UNROLLED (int held = 2; held <= PANEL; held++)
        if (g->n == held) {
            solve_held(g, held);
            return;
        }
    int64_t n = g->n, j = 0;
    for (; j + PANEL <= n; j += PANEL)
        factor_panel(g, j, PANEL);
    for (; j < n; j++)
        factor_panel(g, j, 1);
    for (; n - j < n % PANEL; j--)
        substitute_back(g, j - 1, 1);
    for (; j > 0; j -= PANEL)
        substitute_back(g, j - PANEL, PANEL);
}

/* Solving has no need of a row's exchange in the panels to its left, but LAPACK's form has. */
static void exchange_left_of_panels(const struct system_group *g) {
    for (int64_t j = PANEL; j < g->n; j++) {
        struct partners partners;
        find_partners(g, j, &partners);
        for (int64_t c = 0; c + PANEL <= j; c += PANEL)
            exchange_columns(grid_from(g->a, 0, c), j, &partners, PANEL);
        for (int64_t c = g->n - g->n % PANEL; c < j; c++)
            exchange_columns(grid_from(g->a, 0, c), j, &partners, 1);
    }
}

static void store_factors(const struct systems *s, const struct system_group *g, int64_t first) {
    int64_t count = min_i64(s->factored_count - first, LANES);
    if (s->lu.data) {
        exchange_left_of_panels(g);
        grid_store(matrices_from(s->lu, first, 0, 0), g->a, count, g->n, g->n);
    }
    for (int64_t l = 0; s->pivots.data && l < count; l++) {
        int32_t *pivots = (int32_t *)matrices_from(s->pivots, first + l, 0, 0).data;
        for (int64_t j = 0; j < g->n; j++)
            pivots[j] = (int32_t)g->pivots[j][l] + 1;
    }
}

static void store_solutions(const struct systems *s, const struct system_group *g, int64_t first,
                            int64_t count) {
    /* A value that is not finite anywhere in a column of b or x spreads to its first row. */
    vec mark = g->mark;
    for (int64_t j = 0; j < g->k; j++)
        mark = mark_non_finite(mark, g->b.data[j]);
    vec_int is_bad = is_marked(mark), has_failed = is_bad | g->is_singular;
    if (vec_any((vi32)has_failed))
        for (int64_t at = 0; at < g->n * g->b.lead; at++)
            g->b.data[at] = VEC(select)(has_failed, VEC(splat)(NAN), g->b.data[at]);
    vec_int status = (is_bad & SOLVE_NOT_FINITE) | (~is_bad & g->is_singular & SOLVE_SINGULAR);
    typedef int32_t narrow __attribute__((vector_size(LANES * sizeof(int32_t))));
    narrow statuses = __builtin_convertvector(status, narrow);
    if (count == LANES)
        memcpy(s->status + first, &statuses, sizeof statuses);
    for (int64_t l = 0; count < LANES && l < count; l++)
        s->status[first + l] = statuses[l];
    grid_store(matrices_from(s->x, first, 0, 0), g->b, count, g->n, g->k);
}

/* What each column fetches of the next group, which is worth it only if that has no gaps. */
static int64_t slice_bytes(struct matrices x, int64_t n, int64_t columns) {
    return x.item == n * columns * REAL_BYTES ? columns * VEC_BYTES : 0;
}

static void solve(const struct systems *s, void *scratch) {
    struct system_group g = {.n = s->n, .k = s->k, .a = {scratch, dense_solve_lead(s->n)}};
    g.b = (struct grid){grid_at(g.a, g.n, 0), dense_solve_lead(g.k)};
    g.pivots = (vec_int *)grid_at(g.b, g.n, 0);
    g.slice_bytes[0] = slice_bytes(s->a, g.n, g.n);
    g.slice_bytes[1] = slice_bytes(s->b, g.n, g.k);
    g.slice_bytes[2] = slice_bytes(s->x, g.n, g.k);
    for (int64_t first = 0; first < s->count; first += LANES) {
        int64_t count = min_i64(s->count - first, LANES);
        struct matrices a = matrices_from(s->a, first, 0, 0), b = matrices_from(s->b, first, 0, 0);
        grid_load(g.a, &a, count, g.n, g.n);
        grid_load(g.b, &b, count, g.n, g.k);
        g.upcoming[0] = a.data + count * a.item;
        g.upcoming[1] = b.data + count * b.item;
        g.upcoming[2] = s->x.data + (first + count) * s->x.item;
        g.is_singular = (vec_int){0};
        g.mark = (vec){0};
        solve_group(&g);
        store_solutions(s, &g, first, count);
        if (first < s->factored_count)
            store_factors(s, &g, first);
    }
}
