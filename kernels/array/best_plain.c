#include <math.h>

#include "kernels/array/best.h"

static double place_of(const struct candidates *row, int64_t i) {
    return row->places ? row->places[i] : row->first + (double)i * row->step;
}

static void keep(double *best, double *places, const struct candidates *row, bool is_least) {
    for (int64_t i = 0; i < row->count; i++) {
        double value = ((const double *)row->values)[i];
        bool is_equal = value == best[i] || (isnan(value) && isnan(best[i]));
        bool is_better = isnan(value) || (is_least ? value < best[i] : value > best[i]);
        if (is_equal ? place_of(row, i) < places[i] : is_better) {
            best[i] = value;
            places[i] = place_of(row, i);
        }
    }
}

void best_keep_integers(uint64_t *best, double *places, const struct candidates *row, bool is_least,
                        bool is_unsigned) {
    /* With these bits flipped, the better is the greater as unsigned. */
    uint64_t flips = (is_unsigned ? 0 : (uint64_t)1 << 63) ^ (is_least ? UINT64_MAX : 0);
    for (int64_t i = 0; i < row->count; i++) {
        uint64_t value = ((const uint64_t *)row->values)[i];
        if (value == best[i] ? place_of(row, i) < places[i] : (value ^ flips) > (best[i] ^ flips)) {
            best[i] = value;
            places[i] = place_of(row, i);
        }
    }
}

const struct best_kernels best_kernels_plain = {keep};
