/* The natural logarithm of a vector. */
#pragma once

#include <float.h>

#include "kernels/simd/exp.h"

/* For a positive, normal x = m * 2^n with m near 1: n ln 2 + 2 atanh((m - 1) / (m + 1)). */
SIMD_INLINE vf32 vf32_log_normal(vf32 x) {
    static const float terms[] = {2.0F / 9, 2.0F / 7, 2.0F / 5, 2.0F / 3, 2};
    vi32 n = (vi32)((vu32)x - (vu32)vf32_splat((float)M_SQRT1_2)) >> 23;
    vf32 m = (vf32)((vu32)x - ((vu32)n << 23));
    vf32 s = (m - 1) / (m + 1);
    return vf32_fma(__builtin_convertvector(n, vf32), vf32_splat((float)M_LN2),
                    s * vf32_polynomial(s * s, terms, COUNT_OF(terms)));
}

SIMD_INLINE vf64 vf64_log_normal(vf64 x) {
    /* Few sets convert 64-bit integers, so n becomes the lowest bits of a large number. */
    const vf64 large = vf64_splat(0x1p52);
    vu64 biased = ((vu64)x + (vu64)vf64_splat(1) - (vu64)vf64_splat(M_SQRT1_2)) >> 52;
    vf64 n = (vf64)(biased | (vu64)large) - (large + 1023);
    vf64 m = (vf64)((vu64)x - ((biased - 1023) << 52));
    vf64 s = (m - 1) / (m + 1), sum = vf64_splat(2.0 / 21);
#pragma GCC unroll 16
    for (int order = 19; order > 0; order -= 2)
        sum = vf64_fma(sum, s * s, vf64_splat(2.0 / order));
    return vf64_fma(n, vf64_splat(M_LN2), s * sum);
}

/* For any x. A subnormal one is first made normal. */
#define DEFINE_LOG(vec, type, least_normal)                                                        \
    SIMD_INLINE vec vec##_log(vec x) {                                                             \
        vec scaled = vec##_select(x < (least_normal), x * (type)0x1p64, x);                        \
        vec shift = vec##_select(x < (least_normal), vec##_splat((type)(64 * M_LN2)), (vec){0});   \
        vec logarithm = vec##_select(x < INFINITY, vec##_log_normal(scaled) - shift, x);           \
        logarithm = vec##_select(x == 0, vec##_splat(-INFINITY), logarithm);                       \
        return vec##_select(x < 0, vec##_splat(NAN), logarithm);                                   \
    }
DEFINE_LOG(vf32, float, FLT_MIN)
DEFINE_LOG(vf64, double, DBL_MIN)
