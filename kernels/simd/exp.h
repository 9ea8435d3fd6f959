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
