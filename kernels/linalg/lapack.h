/* The LAPACK routines that we use, for both types. Matrices are row-major here, with contiguous
 * rows, so the library sees their transposes. Lengths and leading dimensions fit in an int. Call
 * blas_check_room first. */
#pragma once

#include "kernels/linalg/matrices.h"

/* Replaces the lower triangle with its Cholesky factor. False unless it is positive definite. */
bool lapack_cholesky(corelane_dtype dtype, int64_t n, struct matrices a);

/* The lower triangle of c (n, n) loses a (n, k) times its own transpose. */
void lapack_subtract_square(corelane_dtype dtype, int64_t n, int64_t k, struct matrices a,
                            struct matrices c);

/* Replace x (rows, columns) with the solution of t * solution = x, and of solution * t' = x for a
 * lower t. */
void lapack_divide_left(corelane_dtype dtype, int64_t rows, int64_t columns, struct matrices t,
                        bool is_upper, struct matrices x);
void lapack_divide_right(corelane_dtype dtype, int64_t rows, int64_t columns, struct matrices t,
                         struct matrices x);

/* The next two need this many elements of `work`, and give false if they do not converge. */
int64_t lapack_eigh_work(int64_t n, bool has_vectors);
int64_t lapack_svd_work(int64_t m, int64_t n);

/* From the lower triangle of a, whose rows become the vectors. The values rise. */
bool lapack_eigh(corelane_dtype dtype, int64_t n, struct matrices a, bool has_vectors, void *values,
                 void *work);

/* a (m, n) = u (m, r) * values * vt (r, n), where r is the lesser length. The values fall, and a is
 * lost. */
bool lapack_svd(corelane_dtype dtype, int64_t m, int64_t n, struct matrices a, struct matrices u,
                void *values, struct matrices vt, void *work);
