/* Problems of any size, one at a time and mostly through LAPACK, on the calling thread. */
#pragma once

#include "kernels/linalg/matrices.h"

/* It looks at no data. The scratch is aligned to 64 bytes, and its size is a multiple of that. */
size_t large_scratch_bytes(const struct problems *problems);

/* Either the rows or the columns of x are contiguous; for Cholesky, the rows. */
void large_solve(const struct problems *problems, void *scratch);
