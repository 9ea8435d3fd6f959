/* The inner loops of the random curves and fields. `out` may be `in`. */
#pragma once

#include "kernels/simd/isa.h"

#define CURVE_MAX_POINTS 256
#define BIAS_MAX_DEGREE 16

/* The constants of a curve of straight pieces. It starts at (low, low), and its pieces are equally
 * wide. */
enum { CURVE_LOW, CURVE_PIECE_WIDTH, CURVE_PIECE_COUNT, CURVE_RISES /* one for each piece */ };

/* Index j of a row lies at t = j * spacing - 1. */
struct bias_row {
    float spacing;
    int degree;
    float weights[BIAS_MAX_DEGREE + 1]; /* of the Legendre polynomials of t */
};

struct curve_kernels {
    /* A stage's row. The curve is level beyond its ends, and NaN stays. */
    void (*curve)(const double *constants, const void *in, const void *unused, void *out,
                  int64_t count);
    /* Multiplies the elements from index `first` on by e to the power of the polynomial. */
    void (*bias)(const struct bias_row *row, int64_t first, float *values, int64_t count);
};
ISA_DECLARE(curve_kernels)

/* Bonnet's recursion: P(n + 1) = RISE(n) * t * P(n) - FALL(n) * P(n - 1). */
#define LEGENDRE_RISE(n) ((2.0 * (n) + 1) / ((n) + 1))
#define LEGENDRE_FALL(n) ((double)(n) / ((n) + 1))
