/* Calling the BLAS that the worker loaded. See also lapack.h and blas_report.h. */
#pragma once

#include <limits.h>

#include "kernels/linalg/matrices.h"

/* Lengths and leading dimensions are 32-bit in the library. */
#define BLAS_MAX_LENGTH INT_MAX

/* Holds the library at one thread. Its serial build takes one caller at a time. */
void blas_init(bool is_serial);

/* Fails if the limit on address space leaves no room for the buffers of `thread_count` callers,
 * for which OpenBLAS would wait for ever. Call it before blas_multiply. */
corelane_status blas_check_room(int thread_count, corelane_error *err);

/* They surround each call into the library. */
void blas_enter(void);
void blas_leave(void);

/* Whether the library can read the matrix where it lies. */
bool blas_takes(corelane_dtype dtype, struct matrices x, int64_t rows, int64_t columns);

/* One product of matrices that the library takes. No length is 0. Safe from any thread with any
 * build of the library. */
void blas_multiply(const struct product *product);
