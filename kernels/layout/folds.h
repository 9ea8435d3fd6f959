/* Reduces the rows of a table to one, column by column. */
#pragma once

#include "kernels/simd/isa.h"

#define FOLD_COLUMNS 32

enum fold_kind { FOLD_SUM, FOLD_MINIMUM, FOLD_MAXIMUM };

struct fold_kernels {
    /* Each of the `count` rows, of which there is at least one, and `out` have FOLD_COLUMNS values.
     * A NaN in a column is its result. */
    void (*fold)(enum fold_kind fold, const double *rows, int64_t count, double *out);
};
ISA_DECLARE(fold_kernels)
