/* Strided float32 and float64 matrices, and the work that the kernels take. */
#pragma once

#include "proto/view.h"

/* Evenly spaced matrices. The strides are in bytes, and may be negative or zero. */
struct matrices {
    char *data;
    int64_t item, row, column;
};

static inline int64_t real_bytes(corelane_dtype dtype) {
    return dtype == CORELANE_FLOAT32 ? 4 : 8;
}

static inline struct matrices matrices_from(struct matrices x, int64_t item, int64_t row,
                                            int64_t column) {
    x.data += item * x.item + row * x.row + column * x.column;
    return x;
}

static inline struct matrices matrices_transposed(struct matrices x) {
    return (struct matrices){x.data, x.item, x.column, x.row};
}

/* Row-major matrices with no gaps. */
static inline struct matrices matrices_dense(corelane_dtype dtype, void *data, int64_t rows,
                                             int64_t columns) {
    int64_t size = real_bytes(dtype);
    return (struct matrices){data, rows * columns * size, columns * size, size};
}

static inline double matrix_get(corelane_dtype dtype, struct matrices x, int64_t i, int64_t j) {
    const void *at = matrices_from(x, 0, i, j).data;
    return dtype == CORELANE_FLOAT32 ? *(const float *)at : *(const double *)at;
}

static inline void matrix_set(corelane_dtype dtype, struct matrices x, int64_t i, int64_t j,
                              double value) {
    void *at = matrices_from(x, 0, i, j).data;
    if (dtype == CORELANE_FLOAT32)
        *(float *)at = (float)value;
    else
        *(double *)at = value;
}

static inline void matrix_fill(corelane_dtype dtype, struct matrices x, int64_t rows,
                               int64_t columns, double value) {
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < columns; j++)
            matrix_set(dtype, x, i, j, value);
}

enum product_mode { PRODUCT_SETS, PRODUCT_ADDS, PRODUCT_SUBTRACTS };

/* c (m, n) and a (m, k) * b (k, n), `count` times. The rows of c are contiguous. */
struct product {
    corelane_dtype dtype;
    enum product_mode mode;
    int64_t count, m, n, k;
    struct matrices a, b, c;
    bool streams; /* c is part of a result too large to stay in the cache */
};

/* The products [first, first + count) of a run. */
static inline struct product product_items(struct product p, int64_t first, int64_t count) {
    p.a = matrices_from(p.a, first, 0, 0);
    p.b = matrices_from(p.b, first, 0, 0);
    p.c = matrices_from(p.c, first, 0, 0);
    p.count = count;
    return p;
}

/* The rows [row, row + m) and columns [column, column + n) of the result. */
static inline struct product product_part(struct product p, int64_t row, int64_t m, int64_t column,
                                          int64_t n) {
    p.a = matrices_from(p.a, 0, row, 0);
    p.b = matrices_from(p.b, 0, 0, column);
    p.c = matrices_from(p.c, 0, row, column);
    p.m = m;
    p.n = n;
    return p;
}

/* The terms [first, first + k) of each sum, to be taken after those before them. */
static inline struct product product_terms(struct product p, int64_t first, int64_t k) {
    p.a = matrices_from(p.a, 0, 0, first);
    p.b = matrices_from(p.b, 0, first, 0);
    p.k = k;
    if (first > 0 && p.mode == PRODUCT_SETS)
        p.mode = PRODUCT_ADDS;
    return p;
}

/* Replaces x (n, columns) with the solution of t * solution = x, reading only the lower triangle
 * of t. The rows of x are contiguous. */
struct triangle {
    corelane_dtype dtype;
    bool has_unit_diagonal;
    int64_t n, columns;
    struct matrices t, x;
};

/* An upper triangle is a lower one whose unknowns are taken in reverse order. */
static inline struct triangle triangle_upper(corelane_dtype dtype, int64_t n, int64_t columns,
                                             struct matrices t, struct matrices x) {
    struct matrices reversed_t = {matrices_from(t, 0, n - 1, n - 1).data, 0, -t.row, -t.column};
    struct matrices reversed_x = {matrices_from(x, 0, n - 1, 0).data, 0, -x.row, x.column};
    return (struct triangle){dtype, false, n, columns, reversed_t, reversed_x};
}

/* The values of solve's `status`. */
enum solve_status { SOLVE_DONE = 0, SOLVE_SINGULAR = 1, SOLVE_NOT_FINITE = 2 };

/* a (n, n) * x = b (n, k), `count` times. Each matrix of x and lu has no gaps. The x of a system
 * that fails is NaN. */
struct systems {
    corelane_dtype dtype;
    int64_t count, n, k;
    struct matrices a, b, x;
    int32_t *status; /* `count` of enum solve_status */
    /* How many fill the next two, if those have data: 0, all, or 1 if a repeats. */
    int64_t factored_count;
    struct matrices lu, pivots;
};

enum problem_kind {
    PROBLEM_CHOLESKY,   /* x (n, n) from the lower triangle of a */
    PROBLEM_DET,        /* x is one number; it never fails */
    PROBLEM_TRIANGULAR, /* a (n, n) * x = b (n, k) */
    PROBLEM_LSTSQ,      /* a (m, n) * x is nearest to b (m, k); `extra` is the rank, as int32 */
    PROBLEM_EIGH        /* x (n, 1) from the lower triangle of a; `extra` (n, n) has the vectors */
};

/* `count` problems of one size. `extra` is written if it has data. A problem's status depends on
 * its a alone, and its results are NaN unless that is SOLVE_DONE. */
struct problems {
    enum problem_kind kind;
    corelane_dtype dtype;
    int64_t count, m, n, k;
    struct matrices a, b, x, extra;
    int32_t *status;                  /* `count` of enum solve_status */
    bool is_upper, has_unit_diagonal; /* of a triangular system */
    bool has_eigenvectors; /* `extra` may have data, so the scratch must allow for them */
    double rcond;          /* smaller singular values than this share of the largest count as 0 */
};

static inline struct problems problems_from(const struct problems *all, int64_t first,
                                            int64_t count) {
    struct problems p = *all;
    struct matrices *operands[] = {&p.a, &p.b, &p.x, &p.extra};
    for (size_t i = 0; i < COUNT_OF(operands); i++)
        if (operands[i]->data)
            operands[i]->data += first * operands[i]->item;
    p.status += first;
    p.count = count;
    return p;
}
