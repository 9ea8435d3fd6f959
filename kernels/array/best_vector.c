#include <math.h>

#include "kernels/array/best.h"
#include "kernels/simd/partial.h"

SIMD_INLINE void keep_lanes(double *best, double *places, vf64 value, vf64 place, vf64 sign,
                            int64_t lanes) {
    vf64 held = vf64_load_lanes(best, lanes), held_place = vf64_load_lanes(places, lanes);
    vi64 is_nan = ~(value <= INFINITY), is_equal = (value == held) | (is_nan & ~(held <= INFINITY));
    vi64 wins =
        (is_equal & (place < held_place)) | (~is_equal & (is_nan | (value * sign > held * sign)));
    vf64_store_lanes(best, vf64_select(wins, value, held), lanes);
    vf64_store_lanes(places, vf64_select(wins, place, held_place), lanes);
}

static void keep(double *best, double *places, const struct candidates *given, bool is_least) {
    const struct candidates row = *given;
    const double *values = row.values;
    vf64 ramp = {0}, sign = vf64_splat(is_least ? -1 : 1);
    for (int i = 0; i < F64_LANES; i++)
        ramp[i] = row.first + i * row.step;
    double leap = ramp[F64_LANES - 1] + row.step - row.first;
    int64_t at = 0, rest = row.count % F64_LANES;
    for (; at < row.count - rest; at += F64_LANES, ramp += leap)
        keep_lanes(best + at, places + at, vf64_load(values + at),
                   row.places ? vf64_load(row.places + at) : ramp, sign, F64_LANES);
    if (rest > 0)
        keep_lanes(best + at, places + at, vf64_load_first(values + at, rest),
                   row.places ? vf64_load_first(row.places + at, rest) : ramp, sign, rest);
}

const struct best_kernels SIMD_NAME(best_kernels) = {keep};
