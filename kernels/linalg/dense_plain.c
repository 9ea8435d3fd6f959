/* The plain twins of the dense kernels: textbook loops that round to the type at each store. */
#include <math.h>

#include "kernels/linalg/dense.h"

static double dot(corelane_dtype dtype, struct matrices a, int64_t i, struct matrices b, int64_t j,
                  int64_t begin, int64_t end) {
    double sum = 0;
    for (int64_t p = begin; p < end; p++)
        sum += matrix_get(dtype, a, i, p) * matrix_get(dtype, b, p, j);
    return sum;
}

static void multiply(const struct product *p) {
    for (int64_t item = 0; item < p->count; item++) {
        struct matrices a = matrices_from(p->a, item, 0, 0), b = matrices_from(p->b, item, 0, 0);
        struct matrices c = matrices_from(p->c, item, 0, 0);
        for (int64_t i = 0; i < p->m; i++)
            for (int64_t j = 0; j < p->n; j++) {
                double sum = dot(p->dtype, a, i, b, j, 0, p->k);
                double old = p->mode == PRODUCT_SETS ? 0 : matrix_get(p->dtype, c, i, j);
                matrix_set(p->dtype, c, i, j, p->mode == PRODUCT_SUBTRACTS ? old - sum : old + sum);
            }
    }
}

static bool multiply_tiny(const struct product *p) {
    multiply(p);
    return true;
}

static void multiply_large(const struct product *p, void *scratch) {
    (void)scratch;
    multiply(p);
}

static void substitute(const struct triangle *s) {
    for (int64_t i = 0; i < s->n; i++)
        for (int64_t j = 0; j < s->columns; j++) {
            double rest = matrix_get(s->dtype, s->x, i, j) - dot(s->dtype, s->t, i, s->x, j, 0, i);
            double diagonal = s->has_unit_diagonal ? 1 : matrix_get(s->dtype, s->t, i, i);
            matrix_set(s->dtype, s->x, i, j, rest / diagonal);
        }
}

static void copy(corelane_dtype dtype, struct matrices to, struct matrices from, int64_t rows,
                 int64_t columns) {
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < columns; j++)
            matrix_set(dtype, to, i, j, matrix_get(dtype, from, i, j));
}

static bool is_finite(corelane_dtype dtype, struct matrices x, int64_t rows, int64_t columns) {
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < columns; j++)
            if (!isfinite(matrix_get(dtype, x, i, j)))
                return false;
    return true;
}

static void exchange_bytes(char *a, char *b, int64_t bytes) {
    for (int64_t at = 0; at < bytes; at++) {
        char from_a = a[at];
        a[at] = b[at];
        b[at] = from_a;
    }
}

static void exchange(struct matrices x, int64_t columns, const int32_t *pivots, int64_t first,
                     int64_t end) {
    for (int64_t i = first; i < end; i++)
        exchange_bytes(x.data + i * x.row, x.data + pivots[i] * x.row, columns * x.column);
}

/* Factors lu in place. Returns false if a pivot is zero. */
static bool factor(corelane_dtype dtype, struct matrices lu, int64_t rows, int64_t columns,
                   int32_t *pivots) {
    bool is_regular = true;
    for (int64_t j = 0; j < columns; j++) {
        int64_t best = j;
        for (int64_t i = 0; i < rows; i++) {
            double sum = dot(dtype, lu, i, lu, j, 0, min_i64(i, j));
            matrix_set(dtype, lu, i, j, matrix_get(dtype, lu, i, j) - sum);
            if (i > j && fabs(matrix_get(dtype, lu, i, j)) > fabs(matrix_get(dtype, lu, best, j)))
                best = i;
        }
        pivots[j] = (int32_t)best;
        exchange(lu, columns, pivots, j, j + 1);
        double pivot = matrix_get(dtype, lu, j, j);
        is_regular &= pivot != 0;
        for (int64_t i = j + 1; i < rows && pivot != 0; i++)
            matrix_set(dtype, lu, i, j, matrix_get(dtype, lu, i, j) / pivot);
    }
    return is_regular;
}

static void factor_leaf(const struct leaf *leaf, void *scratch) {
    (void)scratch;
    factor(leaf->dtype, leaf->a, leaf->rows, leaf->columns, leaf->pivots);
    for (int64_t j = leaf->columns - 1; j >= 0; j--)
        exchange(leaf->a, leaf->columns, leaf->pivots, j, j + 1);
}

static enum solve_status solve_one(const struct systems *s, struct matrices lu, int32_t *pivots,
                                   struct matrices x) {
    bool is_regular = factor(s->dtype, lu, s->n, s->n, pivots);
    exchange(x, s->k, pivots, 0, s->n);
    if (!is_finite(s->dtype, lu, s->n, s->n) || !is_finite(s->dtype, x, s->n, s->k))
        return SOLVE_NOT_FINITE;
    if (!is_regular)
        return SOLVE_SINGULAR;
    struct triangle lower = {s->dtype, true, s->n, s->k, lu, x};
    struct triangle upper = triangle_upper(s->dtype, s->n, s->k, lu, x);
    substitute(&lower);
    substitute(&upper);
    return is_finite(s->dtype, x, s->n, s->k) ? SOLVE_DONE : SOLVE_NOT_FINITE;
}

static void solve(const struct systems *s, void *scratch) {
    struct matrices lu = matrices_dense(s->dtype, scratch, s->n, s->n);
    int32_t *pivots = (int32_t *)(lu.data + lu.item);
    for (int64_t item = 0; item < s->count; item++) {
        struct matrices x = matrices_from(s->x, item, 0, 0);
        copy(s->dtype, lu, matrices_from(s->a, item, 0, 0), s->n, s->n);
        copy(s->dtype, x, matrices_from(s->b, item, 0, 0), s->n, s->k);
        s->status[item] = solve_one(s, lu, pivots, x);
        if (s->status[item] != SOLVE_DONE)
            matrix_fill(s->dtype, x, s->n, s->k, NAN);
        if (item < s->factored_count && s->lu.data)
            copy(s->dtype, matrices_from(s->lu, item, 0, 0), lu, s->n, s->n);
        for (int64_t i = 0; item < s->factored_count && s->pivots.data && i < s->n; i++)
            ((int32_t *)matrices_from(s->pivots, item, 0, 0).data)[i] = pivots[i] + 1;
    }
}

#define PLAIN_KERNELS                                                                              \
    1, multiply, multiply_tiny, multiply, multiply_large, substitute, solve, NULL, factor_leaf,    \
        copy, is_finite, exchange
const struct dense_f32 dense_f32_plain = {{PLAIN_KERNELS}};
const struct dense_f64 dense_f64_plain = {{PLAIN_KERNELS}};
