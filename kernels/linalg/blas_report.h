/* What the BLAS and LAPACK that the worker loaded are, and what the user should know of them. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* Called once before any job. Calls blas_init, and appends a string to `warnings`
 * for each thing that the user should hear once. Returns a new object that describes the library,
 * or NULL if memory ran out:
 *
 *   name             "OpenBLAS", or the file's name for another library
 *   path             the file that provides cblas_sgemm, with links resolved
 *   lapack_path      the file that provides spotrf_
 *   version, kernel, config    as the library states them, or "unknown"
 *   threading        "pthread", "openmp", "serial" or "unknown"
 *   lapack           whether a small matrix was factored correctly
 *   large_products   "blas", or "corelane" where our own kernel takes most of them
 *   openmp_runtimes  the paths of the OpenMP runtimes in this process
 */
json_t *blas_start(int thread_count, json_t *warnings);

/* The warnings that blas_start gives for a library that `report` describes. */
void blas_add_warnings(const json_t *report, int thread_count, bool has_avx2, json_t *warnings);
