/* The wrappers for AVX-512 F, BW, DQ and VL. Included by vec.h, which documents them. */
#pragma once

#include <immintrin.h>

#define SIMD_HAS_FMA 1

SIMD_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) {
    return _mm512_fmadd_ps(a, b, c);
}

SIMD_INLINE vf32 vf32_min(vf32 a, vf32 b) {
    return _mm512_min_ps(a, b);
}

SIMD_INLINE vf32 vf32_max(vf32 a, vf32 b) {
    return _mm512_max_ps(a, b);
}

SIMD_INLINE vf32 vf32_sqrt(vf32 a) {
    return _mm512_sqrt_ps(a);
}

SIMD_INLINE vf64 vf64_fma(vf64 a, vf64 b, vf64 c) {
    return _mm512_fmadd_pd(a, b, c);
}

SIMD_INLINE vf64 vf64_min(vf64 a, vf64 b) {
    return _mm512_min_pd(a, b);
}

SIMD_INLINE vf64 vf64_max(vf64 a, vf64 b) {
    return _mm512_max_pd(a, b);
}

SIMD_INLINE vf64 vf64_sqrt(vf64 a) {
    return _mm512_sqrt_pd(a);
}

SIMD_INLINE vf32 vf32_permute(vf32 v, vi32 index) {
    return _mm512_permutexvar_ps((__m512i)index, v);
}

SIMD_INLINE vf32 vf32_load_u8(const void *from) {
    return _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(_mm_loadu_si128(from)));
}

SIMD_INLINE vf32 vf32_load_i16(const void *from) {
    return _mm512_cvtepi32_ps(_mm512_cvtepi16_epi32(_mm256_loadu_si256(from)));
}

SIMD_INLINE vf32 vf32_load_u16(const void *from) {
    return _mm512_cvtepi32_ps(_mm512_cvtepu16_epi32(_mm256_loadu_si256(from)));
}

SIMD_INLINE vf32 vec_load_words(const void *from, int64_t count) {
    return _mm512_maskz_loadu_ps((uint16_t)((1U << count) - 1), from);
}

SIMD_INLINE void vec_store_words(void *to, vf32 v, int64_t count) {
    _mm512_mask_storeu_ps(to, (uint16_t)((1U << count) - 1), v);
}

SIMD_INLINE bool vec_any(vi32 mask) {
    return _mm512_test_epi32_mask((__m512i)mask, (__m512i)mask) != 0;
}

SIMD_INLINE void vec_stream(void *aligned, vf32 v) {
    _mm512_stream_ps(aligned, v);
}

SIMD_INLINE void vec_stream_fence(void) {
    _mm_sfence();
}
