/* Runs bmm and solve as a worker would, on arrays of any layout. */
#pragma once

#include "corelane_plugin.h"
#include "kernels/linalg/matrices.h"
#include "proto/view.h"
#include "tests/support/check.h"

#define SHAPE(...) (int)COUNT_OF(((int64_t[]){__VA_ARGS__})), ((int64_t[]){__VA_ARGS__})
#define VALUES(...) ((const double[]){__VA_ARGS__})

/* Each file's tests. They return the number that failed. */
int run_blas_tests(void);
int run_bmm_tests(void);
int run_solve_tests(void);

/* A teardown that frees every array and job made since the last. */
int release_all(void **state);

/* C-contiguous, from `values` or, if that is NULL, uniform in [-1, 1). */
corelane_view array_of(corelane_dtype dtype, int ndim, const int64_t *shape, const double *values);

/* The same values, often with axes exchanged or reversed in memory, or with gaps. */
corelane_view array_scattered(const corelane_view *view, uint64_t *seed);

/* The matrix for `item`, in C order, of the batch that `whole` has before its last `rank` axes.
 * `view` has `view_rank` axes after its own leading ones, which broadcast. */
struct matrices matrix_at(const corelane_view *view, int view_rank, const corelane_view *whole,
                          int rank, int64_t item);
int64_t item_count(const corelane_view *view, int rank);

void assert_values(const corelane_view *view, const double *expected);

struct job {
    bool is_vector, gives_nan, wants_all; /* solve's parameters, and its optional outputs */
    int threads, pieces;                  /* 0 means 1; pieces run one by one, last first */

    corelane_view outputs[4];
    int64_t extent;
    size_t scratch_bytes;
};

extern const corelane_operation op_bmm, op_solve;
corelane_status job_run(struct job *job, const corelane_operation *op, const corelane_view *a,
                        const corelane_view *b, corelane_error *err);
