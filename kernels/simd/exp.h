/* The exponential of a vector. */
#pragma once

#include <math.h>

#include "kernels/simd/vec.h"
#include "proto/error.h"

SIMD_INLINE vf32 vf32_polynomial(vf32 x, const float *highest_first, int count) {
    vf32 sum = vf32_splat(highest_first[0]);
#pragma GCC unroll 8
    for (int i = 1; i < count; i++)
        sum = vf32_fma(sum, x, vf32_splat(highest_first[i]));
    return sum;
}

/* e^x is the result times *power, a power of two, which is infinite from x = 88.4 on.
 * x lies in [-87, 89]. */
SIMD_INLINE vf32 vf32_exp_parts(vf32 x, vf32 *power) {
    /* A minimax fit of e^r for |r| <= ln(2) / 2. */
    static const float terms[] = {0.00829028338F, 0.0418980978F, 0.166676372F,
                                  0.499991477F,   0.999999702F,  1};
    /* Adding this leaves round(x / ln 2), with the exponent's bias, in the lowest bits. */
    const vf32 rounder = vf32_splat(0x1.8p23F + 127);
    vf32 n = vf32_fma(x, vf32_splat((float)M_LOG2E), rounder);
    *power = (vf32)((vu32)n << 23);
    n -= rounder;
    /* ln 2 in two parts, the first so short that its product with n is exact. */
    vf32 r = vf32_fma(n, vf32_splat(-0x1.62e4p-1F), x);
    r = vf32_fma(n, vf32_splat((float)(0x1.62e4p-1 - M_LN2)), r);
    return vf32_polynomial(r, terms, COUNT_OF(terms));
}

/* The same with Taylor's series, for x in [-708, 710]. */
SIMD_INLINE vf64 vf64_exp_parts(vf64 x, vf64 *power) {
    static const double factorials[] = {
        6227020800, 479001600, 39916800, 3628800, 362880, 40320, 5040, 720, 120, 24, 6, 2, 1, 1};
    const vf64 rounder = vf64_splat(0x1.8p52 + 1023);
    vf64 n = vf64_fma(x, vf64_splat(M_LOG2E), rounder);
    *power = (vf64)((vu64)n << 52);
    n -= rounder;
    vf64 r = vf64_fma(n, vf64_splat(-0x1.62e42fefa38p-1), x);
    r = vf64_fma(n, vf64_splat(-0x1.ef35793c7673p-45), r);
    vf64 fraction = vf64_splat(1 / factorials[0]);
#pragma GCC unroll 16
    for (size_t i = 1; i < COUNT_OF(factorials); i++)
        fraction = vf64_fma(fraction, r, vf64_splat(1 / factorials[i]));
    return fraction;
}

/* For any x. Beyond the parts' range the power's sign bit is one more bit of its exponent. Half of
 * that exponent is always a normal number's, so the power is applied as two factors. */
#define DEFINE_EXP(vec, whole, bits, mantissa, bias, low, high)                                    \
    SIMD_INLINE vec vec##_exp(vec x) {                                                             \
        x = vec##_min(vec##_splat(high), vec##_max(vec##_splat(low), x));                          \
        vec power, fraction = vec##_exp_parts(x, &power);                                          \
        bits both = (bits)(((whole)power >> (mantissa)) + (bias)), first = both >> 1;              \
        return fraction * (vec)(first << (mantissa)) * (vec)((both - first) << (mantissa));        \
    }
DEFINE_EXP(vf32, vi32, vu32, 23, 127, -104.5F, 89)
DEFINE_EXP(vf64, vi64, vu64, 52, 1023, -746, 710)
