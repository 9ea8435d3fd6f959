/* One Cholesky factor of any size, in phases as corelane_whole has them. The blocks depend only on
 * the size, so the bytes do not depend on who computes which. */
#pragma once

#include "kernels/linalg/matrices.h"

struct cholesky {
    corelane_dtype dtype;
    int64_t n;
    struct matrices a, l; /* the lower triangle of a is read; the rows of l are contiguous */
    char *statuses;       /* n bytes that all phases share, undefined at first */
};

int32_t cholesky_phase_count(int64_t n);
int64_t cholesky_phase_extent(int64_t n, int32_t phase);
void cholesky_run_unit(const struct cholesky *cholesky, int32_t phase, int64_t unit);

/* Once all phases are done. */
enum solve_status cholesky_status(const struct cholesky *cholesky);

/* All of that on the calling thread. */
enum solve_status cholesky_factor(const struct cholesky *cholesky);
