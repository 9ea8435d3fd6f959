#include <math.h>

#include "kernels/layout/folds.h"

static void fold_rows(enum fold_kind fold, const double *rows, int64_t count, double *out) {
    for (int column = 0; column < FOLD_COLUMNS; column++) {
        double result = rows[column];
        for (int64_t row = 1; row < count; row++) {
            double value = rows[row * FOLD_COLUMNS + column];
            if (fold == FOLD_SUM)
                result += value;
            else if (isnan(value) || (fold == FOLD_MINIMUM ? value < result : value > result))
                result = value;
        }
        out[column] = result;
    }
}

const struct fold_kernels fold_kernels_plain = {fold_rows};
