/* Small problems side by side, one in each lane, as lanes_tmpl.h has systems. Part of dense_tmpl.h.
 */
#pragma once

#include "kernels/linalg/determinant.h"

/* Up to LANES problems. Its grids have no gaps. */
struct problem_group {
    struct problems p; /* from the group's first on */
    struct grid a, b, x, turns;
    vec *row; /* of n */
    vec_int is_bad, is_singular;
};

SIMD_INLINE vec_int find_bad_lanes(const vec *elements, int64_t count) {
    vec mark = {0};
    for (int64_t at = 0; at < count; at++)
        mark = mark_non_finite(mark, elements[at]);
    return is_marked(mark);
}

/* Forgets the triangle that is not meant, whatever it holds. */
SIMD_INLINE void keep_triangle(struct problem_group *g, int64_t n) {
    for (int64_t i = 0; i < n; i++) {
        for (int64_t j = 0; j < i; j++)
            *(g->p.is_upper ? grid_at(g->a, i, j) : grid_at(g->a, j, i)) = (vec){0};
        if (g->p.has_unit_diagonal)
            *grid_at(g->a, i, i) = VEC(splat)(1);
    }
    g->is_bad = find_bad_lanes(g->a.data, n * n);
}

/* Adding 0 gives every zero one sign. */
static void store_result(const struct problem_group *g, struct matrices to, struct grid from,
                         int64_t rows, int64_t columns) {
    vec addend = VEC(select)(g->is_bad | g->is_singular, VEC(splat)(NAN), (vec){0});
    for (int64_t at = 0; at < rows * columns; at++)
        from.data[at] += addend;
    grid_store(to, from, g->p.count, rows, columns);
}

static void factor_cholesky(struct problem_group *g) {
    int64_t n = g->p.n;
    keep_triangle(g, n);
    for (int64_t j = 0; j < n; j++) {
        vec *top = grid_at(g->a, j, 0), square = top[j];
        for (int64_t p = 0; p < j; p++)
            square = VEC(fma)(-top[p], top[p], square);
        g->is_singular |= ~(square > 0);
        top[j] = VEC(sqrt)(square);
        vec factor = 1 / top[j];
        for (int64_t i = j + 1; i < n; i++) {
            vec *row = grid_at(g->a, i, 0), sum = row[j];
            for (int64_t p = 0; p < j; p++)
                sum = VEC(fma)(-row[p], top[p], sum);
            row[j] = sum * factor;
        }
    }
    store_result(g, g->p.x, g->a, n, n);
}

static void find_determinants(const struct problem_group *g) {
    struct system_group lu = {.n = g->p.n, .a = g->a, .b = g->b, .pivots = (vec_int *)g->row};
    solve_group(&lu);
    for (int64_t l = 0; l < g->p.count; l++) {
        struct determinant product = {1};
        for (int64_t j = 0; j < lu.n; j++)
            determinant_take(&product, (*grid_at(lu.a, j, j))[l], lu.pivots[j][l] != j);
        *real_at(g->p.x.data + l * g->p.x.item) = (real)determinant_value(product);
    }
}

static void solve_triangles(struct problem_group *g) {
    int64_t n = g->p.n, k = g->p.k;
    keep_triangle(g, n);
    for (int64_t done = 0; done < n; done++) {
        int64_t i = g->p.is_upper ? n - 1 - done : done, first = g->p.is_upper ? i + 1 : 0;
        const vec *row = grid_at(g->a, i, 0);
        g->is_singular |= row[i] == 0;
        for (int64_t c = 0; c < k; c++) {
            vec sum = *grid_at(g->b, i, c);
            for (int64_t p = first; p < first + done; p++)
                sum = VEC(fma)(-row[p], *grid_at(g->b, p, c), sum);
            *grid_at(g->b, i, c) = sum / row[i];
        }
    }
    store_result(g, g->p.x, g->b, n, k);
}

/* With a v = u s, x = v (u s)' b / s², over the singular values that count. */
static void fit_least_squares(struct problem_group *g) {
    int64_t m = g->p.m, n = g->p.n, k = g->p.k;
    g->is_bad = find_bad_lanes(g->a.data, m * n);
    vec power = normalise(g->a.data, m * n, g->is_bad), *squares = g->row, largest = {0};
    /* A subnormal matrix is still small after that, and its products with b would underflow. */
    vec further_power = normalise(g->a.data, m * n, g->is_bad);
    set_identity(g->turns, n);
    orthogonalise(g->a, m, n, g->turns);
    for (int64_t j = 0; j < n; j++)
        largest = VEC(max)(squares[j] = column_dot(g->a, j, g->a, j, m), largest);
    real share = (real)fmax(g->p.rcond, REAL_EPSILON);
    vec_int rank = {0};
    memset(g->x.data, 0, (size_t)(n * k) * sizeof(vec));
    for (int64_t j = 0; j < n; j++) {
        vec_int counts = squares[j] > share * share * largest;
        rank -= counts;
        for (int64_t c = 0; c < k; c++) {
            vec weight = column_dot(g->a, j, g->b, c, m) / squares[j] / (power * further_power);
            weight = VEC(select)(counts, weight, (vec){0});
            for (int64_t i = 0; i < n; i++)
                *grid_at(g->x, i, c) =
                    VEC(fma)(*grid_at(g->turns, i, j), weight, *grid_at(g->x, i, c));
        }
    }
    store_result(g, g->p.x, g->x, n, k);
    for (int64_t l = 0; g->p.extra.data && l < g->p.count; l++)
        *(int32_t *)(g->p.extra.data + l * g->p.extra.item) = (int32_t)rank[l];
}

SIMD_INLINE void find_eigenvalues_of(struct problem_group *g, int64_t n) {
    struct grid a = {g->a.data, n}, v = {g->turns.data, n};
    int64_t rows = g->p.extra.data ? n : 0;
    keep_triangle(g, n);
    vec power = normalise(a.data, n * n, g->is_bad), *values = g->row;
    set_identity(v, rows);
    diagonalise(a, n, v, rows);
    for (int64_t j = 0; j < n; j++) {
        values[j] = *grid_at(a, j, j) * power;
        for (int64_t at = j; at > 0; at--) {
            vec_int is_lower = values[at] < values[at - 1];
            exchange_where(is_lower, &values[at], &values[at - 1]);
            for (int64_t i = 0; i < rows; i++)
                exchange_where(is_lower, grid_at(v, i, at), grid_at(v, i, at - 1));
        }
    }
    store_result(g, g->p.x, (struct grid){values, 1}, n, 1);
    if (rows > 0)
        store_result(g, g->p.extra, v, n, n);
}

/* Tensors of diffusion, stress and structure are all 3x3, so that size has its loops unrolled. */
static void find_eigenvalues(struct problem_group *g) {
    if (g->p.n == 3)
        find_eigenvalues_of(g, 3);
    else
        find_eigenvalues_of(g, g->p.n);
}

static void solve_problem_group(struct problem_group *g) {
    switch (g->p.kind) {
    case PROBLEM_CHOLESKY:
        factor_cholesky(g);
        break;
    case PROBLEM_DET:
        find_determinants(g);
        break;
    case PROBLEM_TRIANGULAR:
        solve_triangles(g);
        break;
    case PROBLEM_LSTSQ:
        fit_least_squares(g);
        break;
    case PROBLEM_EIGH:
        find_eigenvalues(g);
        break;
    }
}

/* Asks for a later group's matrices, if they have no gaps. The hardware cannot foresee the order in
 * which lanes are read and written. */
SIMD_INLINE void fetch_group(struct matrices x, int64_t elements) {
    for (int64_t at = 0; x.item == elements * REAL_BYTES && at < LANES * x.item; at += LINE_BYTES)
        fetch_to_l2(x.data, 2 * LANES * x.item + at);
}

static void solve_problems(const struct problems *p, void *scratch) {
    struct problem_group g = {.a = {scratch, p->n}};
    g.b = (struct grid){grid_at(g.a, p->m, 0), p->k};
    g.x = (struct grid){grid_at(g.b, p->m, 0), p->k};
    g.turns = (struct grid){grid_at(g.x, p->n, 0), p->n};
    g.row = grid_at(g.turns, p->n, 0);
    for (int64_t first = 0; first < p->count; first += LANES) {
        g.p = problems_from(p, first, min_i64(p->count - first, LANES));
        grid_load(g.a, &g.p.a, g.p.count, p->m, p->n);
        if (p->k > 0)
            grid_load(g.b, &g.p.b, g.p.count, p->m, p->k);
        fetch_group(g.p.a, p->m * p->n);
        fetch_group(p->kind == PROBLEM_EIGH ? g.p.extra : g.p.x, p->n * (p->k ?: p->n));
        g.is_bad = g.is_singular = (vec_int){0};
        solve_problem_group(&g);
        for (int64_t l = 0; l < g.p.count; l++)
            g.p.status[l] = g.is_bad[l]        ? SOLVE_NOT_FINITE
                            : g.is_singular[l] ? SOLVE_SINGULAR
                                               : SOLVE_DONE;
    }
}
