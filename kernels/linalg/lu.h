/* One system of any size, by blocked LU with partial pivoting, on any number of threads.
 *
 * The factors are row-major, so rows are exchanged at the speed of a copy. An exchange is not
 * applied to the panels on its left: substitution makes each panel's exchanges when it gets there.
 */
#pragma once

#include "corelane_plugin.h"
#include "kernels/linalg/matrices.h"

struct lu {
    corelane_dtype dtype;
    int64_t n, panel_columns;
    struct matrices factors;
    int32_t *pivots; /* from 0 */
    char *leaf, *blocks;
    const char *upcoming; /* the matrix to fetch while this one is factored, or NULL */
};

/* Room for a row of n: an odd number of cache lines, so that a column spreads over all sets. */
int64_t lu_line_bytes(corelane_dtype dtype, int64_t n);

/* The scratch is aligned to 64 bytes, and its size is a multiple of that. n is at least 1. */
size_t lu_scratch_bytes(corelane_dtype dtype, int64_t n, int threads);
struct lu lu_over(corelane_dtype dtype, int64_t n, void *scratch);

/* The factors of a singular matrix are complete too. */
enum solve_status lu_factor(const struct lu *lu, struct matrices a, corelane_threads *threads);

/* Replaces x (n, columns), whose rows are contiguous, with the solution. */
void lu_solve(const struct lu *lu, struct matrices x, int64_t columns, corelane_threads *threads);

/* Writes the factors and the pivots as LAPACK gives them, to that item of whichever has data. */
void lu_export(const struct lu *lu, struct matrices factors, struct matrices pivots, int64_t item);
