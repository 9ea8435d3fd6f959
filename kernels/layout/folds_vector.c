#include "kernels/layout/folds.h"
#include "kernels/simd/vec.h"

enum { VECTORS = FOLD_COLUMNS / F64_LANES };

SIMD_INLINE vf64 fold_pair(enum fold_kind fold, vf64 result, vf64 value) {
    if (fold == FOLD_SUM)
        return result + value;
    vf64 extreme = fold == FOLD_MINIMUM ? vf64_min(value, result) : vf64_max(value, result);
    return vf64_select(value >= -__builtin_inf(), extreme, value);
}

SIMD_INLINE void fold_by(enum fold_kind fold, const double *rows, int64_t count, double *out) {
    vf64 results[VECTORS];
    memcpy(results, rows, sizeof results);
    for (int64_t row = 1; row < count; row++)
        for (int64_t i = 0; i < VECTORS; i++)
            results[i] =
                fold_pair(fold, results[i], vf64_load(rows + row * FOLD_COLUMNS + i * F64_LANES));
    memcpy(out, results, sizeof results);
}

static void fold_rows(enum fold_kind fold, const double *rows, int64_t count, double *out) {
    if (fold == FOLD_SUM)
        fold_by(FOLD_SUM, rows, count, out);
    else if (fold == FOLD_MINIMUM)
        fold_by(FOLD_MINIMUM, rows, count, out);
    else
        fold_by(FOLD_MAXIMUM, rows, count, out);
}

const struct fold_kernels SIMD_NAME(fold_kernels) = {fold_rows};
