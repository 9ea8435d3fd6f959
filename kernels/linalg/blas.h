/* The BLAS and LAPACK that the worker loaded: what it is, and its products. See also lapack.h. */
#pragma once

#include <jansson.h>
#include <limits.h>

#include "kernels/linalg/matrices.h"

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
 *   lapack           whether a small matrix was factored correctly
 *   large_products   "blas", or "corelane" where our own kernel takes most of them
 *   openmp_runtimes  the paths of the OpenMP runtimes in this process
 */
json_t *blas_start(int thread_count, json_t *warnings);

/* The warnings that blas_start gives for a library that `report` describes. */
void blas_add_warnings(const json_t *report, int thread_count, bool has_avx2, json_t *warnings);

/* Fails if the limit on address space leaves no room for the buffers of `thread_count` callers,
 * for which OpenBLAS would wait for ever. Call it before blas_multiply. */
corelane_status blas_check_room(int thread_count, corelane_error *err);

/* They surround each call into the library, since its serial build takes one caller at a time. */
void blas_enter(void);
void blas_leave(void);

/* Whether the library can read the matrix where it lies. */
bool blas_takes(corelane_dtype dtype, struct matrices x, int64_t rows, int64_t columns);

/* One product of matrices that the library takes. No length is 0. Safe from any thread with any
 * build of the library. */
void blas_multiply(const struct product *product);
