/* Wrappers that treat a vector as two halves.
 *
 *   vec_repeat_half(from)        half a vector's bytes, in both halves
 *   vec_blend_halves(low, high)  the low half of one vector and the high half of another
 *   vec_store_half(to, v, half)  the low half for 0, and the high half for 1
 */
#pragma once

#include "kernels/simd/vec.h"

#if defined(SIMD_AVX512)
SIMD_INLINE vf32 vec_repeat_half(const void *from) {
    return (vf32)_mm512_broadcast_f64x4(_mm256_loadu_pd(from));
}

SIMD_INLINE vf32 vec_blend_halves(vf32 low, vf32 high) {
    return _mm512_mask_blend_ps(0xff00, low, high);
}

SIMD_INLINE void vec_store_half(void *to, vf32 v, int half) {
    _mm256_storeu_pd(to,
                     half ? _mm512_extractf64x4_pd((vf64)v, 1) : _mm512_castpd512_pd256((vf64)v));
}
#elif defined(SIMD_AVX2)
SIMD_INLINE vf32 vec_repeat_half(const void *from) {
    return _mm256_broadcast_ps(from);
}

SIMD_INLINE vf32 vec_blend_halves(vf32 low, vf32 high) {
    return _mm256_blend_ps(low, high, 0xf0);
}

SIMD_INLINE void vec_store_half(void *to, vf32 v, int half) {
    _mm_storeu_ps(to, half ? _mm256_extractf128_ps(v, 1) : _mm256_castps256_ps128(v));
}
#else
SIMD_INLINE vf32 vec_repeat_half(const void *from) {
    int64_t half;
    memcpy(&half, from, sizeof half);
    return (vf32)(vi64){half, half};
}

SIMD_INLINE vf32 vec_blend_halves(vf32 low, vf32 high) {
    return __builtin_shufflevector(low, high, 0, 1, 6, 7);
}

SIMD_INLINE void vec_store_half(void *to, vf32 v, int half) {
    memcpy(to, (char *)&v + 8 * half, 8);
}
#endif
