/* One system of any size, by blocked LU with partial pivoting, on any number of threads.
 *
 * The factors are row-major, so rows are exchanged at the speed of a copy. An exchange is not
 * applied to the panels on its left: substitution makes each panel's exchanges when it gets there.
 */
#pragma once

#include "corelane_plugin.h"
#include "kernels/linalg/matrices.h"

/* Columns are dealt out in multiples of this. */
#define LU_STRIP 64

struct lu {
    corelane_dtype dtype;
    int64_t n, panel_columns;
    struct matrices factors;
    int32_t *pivots;       /* from 0 */
    bool *are_rows_finite; /* for each unit of the first phase */
    char *leaf, *blocks;   /* scratch, for factor_leaf and for the products */
    const char *upcoming;  /* the matrix to fetch while this one is factored, or NULL */
};

/* Room for a row of n: an odd number of cache lines, so that a column spreads over all sets. */
int64_t lu_line_bytes(corelane_dtype dtype, int64_t n);

/* The factors' memory holds no pointer, so workers can share it. It and the scratch are aligned to
 * 64 bytes, and their sizes are multiples of that. n is at least 1. */
size_t lu_factors_bytes(corelane_dtype dtype, int64_t n);
size_t lu_scratch_bytes(int64_t n, int threads);
struct lu lu_over(corelane_dtype dtype, int64_t n, void *factors, void *scratch);

/* The factors of a singular matrix are complete too. */
enum solve_status lu_factor(const struct lu *lu, struct matrices a, corelane_threads *threads);

/* The same in phases, as corelane_whole has them: loading, the first panel, and then one phase for
 * each further panel. */
int32_t lu_phase_count(int64_t n);
int64_t lu_phase_extent(int64_t n, int32_t phase);
void lu_run_phase(const struct lu *lu, struct matrices a, int32_t phase, int64_t begin, int64_t end,
                  corelane_threads *threads);
enum solve_status lu_status(const struct lu *lu);

/* Replaces x (n, columns), whose rows are contiguous, with the solution. */
void lu_solve(const struct lu *lu, struct matrices x, int64_t columns, corelane_threads *threads);

/* Writes the factors and the pivots as LAPACK gives them, to that item of whichever has data. */
void lu_export(const struct lu *lu, struct matrices factors, struct matrices pivots, int64_t item);
