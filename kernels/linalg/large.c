#include "kernels/linalg/large.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "kernels/carve.h"
#include "kernels/linalg/blocked_cholesky.h"
#include "kernels/linalg/dense.h"
#include "kernels/linalg/determinant.h"
#include "kernels/linalg/lapack.h"
#include "kernels/linalg/lu.h"
#include "kernels/linalg/product.h"

/* One problem's scratch. What its kind does not use is empty. */
struct problem_scratch {
    struct matrices a, values, x, u, vt, weights;
    char *work;
    size_t bytes;
};

static struct matrices take(struct problem_scratch *space, char *scratch, corelane_dtype dtype,
                            int64_t rows, int64_t columns) {
    columns = max_i64(columns, 1);
    char *data = carve(scratch, &space->bytes, rows * columns * real_bytes(dtype));
    return matrices_dense(dtype, data, rows, columns);
}

static int64_t work_bytes(const struct problems *p) {
    int64_t size = real_bytes(p->dtype);
    switch (p->kind) {
    case PROBLEM_CHOLESKY:
        return p->n;
    case PROBLEM_DET:
        return p->n > 0 ? (int64_t)(lu_factors_bytes(p->dtype, p->n) + lu_scratch_bytes(p->n, 1))
                        : 0;
    case PROBLEM_LSTSQ:
        return max_i64(lapack_svd_work(p->m, p->n) * size, PRODUCT_MAX_SCRATCH_BYTES);
    case PROBLEM_EIGH:
        return lapack_eigh_work(p->n, p->has_eigenvectors) * size;
    case PROBLEM_TRIANGULAR:
        break;
    }
    return 0;
}

static struct problem_scratch lay_out(const struct problems *p, char *scratch) {
    struct problem_scratch space = {0};
    bool is_fit = p->kind == PROBLEM_LSTSQ;
    bool copies_a = p->kind != PROBLEM_CHOLESKY && p->kind != PROBLEM_DET;
    int64_t rank = is_fit ? min_i64(p->m, p->n) : 0;
    space.a = take(&space, scratch, p->dtype, copies_a ? p->m : 0, p->n);
    space.values = take(&space, scratch, p->dtype, p->n, 1);
    space.x = take(&space, scratch, p->dtype, p->n, p->k);
    space.u = take(&space, scratch, p->dtype, is_fit ? p->m : 0, rank);
    space.vt = take(&space, scratch, p->dtype, rank, p->n);
    space.weights = take(&space, scratch, p->dtype, rank, p->k);
    space.work = take(&space, scratch, p->dtype, work_bytes(p) / real_bytes(p->dtype) + 1, 1).data;
    return space;
}

size_t large_scratch_bytes(const struct problems *problems) {
    return lay_out(problems, NULL).bytes;
}

static void copy(const struct problems *p, struct matrices to, struct matrices from, int64_t rows,
                 int64_t columns) {
    const struct dense_kernels *kernels = dense_for(isa_current(), p->dtype);
    if (to.column == real_bytes(p->dtype))
        kernels->copy(p->dtype, to, from, rows, columns);
    else
        kernels->copy(p->dtype, matrices_transposed(to), matrices_transposed(from), columns, rows);
}

static bool is_finite(const struct problems *p, struct matrices a) {
    return dense_for(isa_current(), p->dtype)->is_finite(p->dtype, a, p->m, p->n);
}

/* Forgets the triangle that is not meant, whatever it holds. */
static void keep_triangle(const struct problems *p, struct matrices a) {
    for (int64_t i = 0; i < p->n; i++) {
        memset(matrices_from(a, 0, i, p->is_upper ? 0 : i + 1).data, 0,
               (size_t)((p->is_upper ? i : p->n - i - 1) * a.column));
        if (p->has_unit_diagonal)
            matrix_set(p->dtype, a, i, i, 1);
    }
}

/* By our own LU, since the library's multiplies by each pivot's reciprocal, which can overflow. */
static enum solve_status find_determinant(const struct problems *p,
                                          const struct problem_scratch *space) {
    struct determinant product = {1};
    if (p->n > 0) {
        struct lu lu =
            lu_over(p->dtype, p->n, space->work, space->work + lu_factors_bytes(p->dtype, p->n));
        if (lu_factor(&lu, p->a, NULL) == SOLVE_NOT_FINITE)
            product.fraction = NAN;
        for (int64_t j = 0; j < p->n; j++)
            determinant_take(&product, matrix_get(p->dtype, lu.factors, j, j), lu.pivots[j] != j);
    }
    matrix_set(p->dtype, p->x, 0, 0, determinant_value(product));
    return SOLVE_DONE;
}

static enum solve_status solve_triangle(const struct problems *p,
                                        const struct problem_scratch *space) {
    double least = INFINITY;
    for (int64_t i = 0; i < p->n; i++)
        least = fmin(least, fabs(matrix_get(p->dtype, space->a, i, i)));
    if (least == 0)
        return SOLVE_SINGULAR;
    copy(p, space->x, p->b, p->n, p->k);
    /* The library multiplies by the diagonal's reciprocals, and that of a subnormal overflows. */
    if (least >= (p->dtype == CORELANE_FLOAT32 ? FLT_MIN : DBL_MIN)) {
        lapack_divide_left(p->dtype, p->n, p->k, space->a, p->is_upper, space->x);
    } else {
        struct triangle triangle =
            p->is_upper ? triangle_upper(p->dtype, p->n, p->k, space->a, space->x)
                        : (struct triangle){p->dtype, false, p->n, p->k, space->a, space->x};
        dense_for(isa_current(), p->dtype)->substitute(&triangle);
    }
    copy(p, p->x, space->x, p->n, p->k);
    return SOLVE_DONE;
}

static void multiply(const struct problems *p, const struct problem_scratch *space,
                     struct matrices a, struct matrices b, struct matrices c, int64_t m,
                     int64_t terms) {
    struct product product = {p->dtype, PRODUCT_SETS, 1, m, p->k, terms, a, b, c};
    struct product_method method = product_choose(&product);
    CHECK(method.scratch_bytes <= PRODUCT_MAX_SCRATCH_BYTES);
    product_run(&product, &method, space->work);
}

static void divide_column(corelane_dtype dtype, struct matrices x, int64_t rows, int64_t column,
                          double divisor) {
    for (int64_t i = 0; i < rows; i++)
        matrix_set(dtype, x, i, column, matrix_get(dtype, x, i, column) / divisor);
}

/* x = v (u / s)' b, over the singular values s that count. u and v are each divided by the root of
 * s, since u / s overflows for a subnormal s. */
static enum solve_status fit_least_squares(const struct problems *p,
                                           const struct problem_scratch *space) {
    int64_t most = min_i64(p->m, p->n), rank = 0;
    if (most > 0 && !lapack_svd(p->dtype, p->m, p->n, space->a, space->u, space->values.data,
                                space->vt, space->work))
        return SOLVE_SINGULAR;
    for (; rank < most; rank++) {
        double value = matrix_get(p->dtype, space->values, rank, 0);
        if (isinf(value))
            return SOLVE_SINGULAR;
        if (value <= p->rcond * matrix_get(p->dtype, space->values, 0, 0))
            break;
        divide_column(p->dtype, space->u, p->m, rank, sqrt(value));
        divide_column(p->dtype, matrices_transposed(space->vt), p->n, rank, sqrt(value));
    }
    multiply(p, space, matrices_transposed(space->u), p->b, space->weights, rank, p->m);
    multiply(p, space, matrices_transposed(space->vt), space->weights, space->x, p->n, rank);
    copy(p, p->x, space->x, p->n, p->k);
    if (p->extra.data)
        *(int32_t *)p->extra.data = (int32_t)rank;
    return SOLVE_DONE;
}

static enum solve_status find_eigenvalues(const struct problems *p,
                                          const struct problem_scratch *space) {
    if (!lapack_eigh(p->dtype, p->n, space->a, p->extra.data != NULL, p->x.data, space->work))
        return SOLVE_SINGULAR;
    if (p->extra.data)
        copy(p, p->extra, matrices_transposed(space->a), p->n, p->n);
    return SOLVE_DONE;
}

static enum solve_status solve_one(const struct problems *p, const struct problem_scratch *space) {
    if (p->kind == PROBLEM_CHOLESKY)
        return cholesky_factor(&(struct cholesky){p->dtype, p->n, p->a, p->x, space->work});
    if (p->kind == PROBLEM_DET)
        return find_determinant(p, space);
    copy(p, space->a, p->a, p->m, p->n);
    if (p->kind != PROBLEM_LSTSQ)
        keep_triangle(p, space->a);
    if (!is_finite(p, space->a))
        return SOLVE_NOT_FINITE;
    return p->kind == PROBLEM_TRIANGULAR ? solve_triangle(p, space)
           : p->kind == PROBLEM_LSTSQ    ? fit_least_squares(p, space)
                                         : find_eigenvalues(p, space);
}

static void give_up(const struct problems *p) {
    int64_t columns = p->kind == PROBLEM_CHOLESKY ? p->n : p->kind == PROBLEM_EIGH ? 1 : p->k;
    matrix_fill(p->dtype, p->x, p->n, columns, NAN);
    if (p->extra.data && p->kind == PROBLEM_EIGH)
        matrix_fill(p->dtype, p->extra, p->n, p->n, NAN);
    else if (p->extra.data)
        *(int32_t *)p->extra.data = 0;
}

void large_solve(const struct problems *problems, void *scratch) {
    CHECK(scratch);
    struct problem_scratch space = lay_out(problems, scratch);
    for (int64_t item = 0; item < problems->count; item++) {
        struct problems one = problems_from(problems, item, 1);
        *one.status = solve_one(&one, &space);
        if (*one.status != SOLVE_DONE)
            give_up(&one);
    }
}
