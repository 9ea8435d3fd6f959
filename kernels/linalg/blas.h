/* The BLAS and LAPACK that the worker loaded: what it is, and every call that we make to it. */
#pragma once

#include <jansson.h>
#include <limits.h>

#include "proto/error.h"

/* Lengths and leading dimensions are 32-bit in the library. */
#define BLAS_MAX_LENGTH INT_MAX

/* Called once before any job. Holds the library at one thread, and appends a string to `warnings`
 * for each thing that the user should hear once. Returns a new object that describes the library,
 * or NULL if memory ran out:
 *
 *   name             "OpenBLAS", or the file's name for another library
 *   path             the file that provides cblas_sgemm, with links resolved
 *   lapack_path      the file that provides sgetrf_
 *   version, kernel, config    as the library states them, or "unknown"
 *   threading        "pthread", "openmp", "serial" or "unknown"
 *   lapack           whether a small system was solved correctly
 *   openmp_runtimes  the paths of the OpenMP runtimes in this process
 */
json_t *blas_start(int thread_count, json_t *warnings);

/* The warnings that blas_start gives for a library that `report` describes. */
void blas_add_warnings(const json_t *report, int thread_count, bool has_avx2, json_t *warnings);

/* Fails if the limit on address space leaves no room for the buffers of `thread_count` callers,
 * for which OpenBLAS would wait for ever. Call it before the functions below. */
corelane_status blas_check_room(int thread_count, corelane_error *err);

/* A column-major matrix, or with `is_transposed` the transpose of one. */
struct blas_matrix {
    void *data;
    int64_t lead; /* elements from one stored column to the next */
    bool is_transposed;
};

/* These take float32 or float64, and are safe from any thread with any build of the library. */

/* c (m, n) = alpha * a (m, k) * b (k, n) + beta * c, where c is not transposed. */
void blas_multiply(corelane_dtype dtype, int64_t m, int64_t n, int64_t k, double alpha,
                   struct blas_matrix a, struct blas_matrix b, double beta, struct blas_matrix c);

/* Replaces b (m, n) with the solution of t * x = b, where t is the upper triangle of `lu`, or its
 * lower triangle with ones on the diagonal. Neither matrix is transposed. */
void blas_solve_triangle(corelane_dtype dtype, bool is_upper, int64_t m, int64_t n,
                         struct blas_matrix lu, struct blas_matrix b);

/* LAPACK's getrf on a (m, n), which is not transposed. The pivots count from 1. */
void blas_factor(corelane_dtype dtype, int64_t m, int64_t n, struct blas_matrix a, int32_t *pivots);
