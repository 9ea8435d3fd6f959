/* The wrappers for AVX2 with FMA. Included by vec.h, which documents them. */
#pragma once

#include <immintrin.h>

#define SIMD_HAS_FMA 1

SIMD_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) {
    return _mm256_fmadd_ps(a, b, c);
}

SIMD_INLINE vf32 vf32_min(vf32 a, vf32 b) {
    return _mm256_min_ps(a, b);
}

SIMD_INLINE vf32 vf32_max(vf32 a, vf32 b) {
    return _mm256_max_ps(a, b);
}

SIMD_INLINE vf32 vf32_sqrt(vf32 a) {
    return _mm256_sqrt_ps(a);
}

SIMD_INLINE vf64 vf64_fma(vf64 a, vf64 b, vf64 c) {
    return _mm256_fmadd_pd(a, b, c);
}

SIMD_INLINE vf64 vf64_min(vf64 a, vf64 b) {
    return _mm256_min_pd(a, b);
}

SIMD_INLINE vf64 vf64_max(vf64 a, vf64 b) {
    return _mm256_max_pd(a, b);
}

SIMD_INLINE vf64 vf64_sqrt(vf64 a) {
    return _mm256_sqrt_pd(a);
}

SIMD_INLINE vf32 vf32_permute(vf32 v, vi32 index) {
    return _mm256_permutevar8x32_ps(v, (__m256i)index);
}

SIMD_INLINE vf32 vf32_load_u8(const void *from) {
    return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadl_epi64(from)));
}

SIMD_INLINE vf32 vf32_load_i16(const void *from) {
    return _mm256_cvtepi32_ps(_mm256_cvtepi16_epi32(_mm_loadu_si128(from)));
}

SIMD_INLINE vf32 vf32_load_u16(const void *from) {
    return _mm256_cvtepi32_ps(_mm256_cvtepu16_epi32(_mm_loadu_si128(from)));
}

SIMD_INLINE vf32 vec_load_words(const void *from, int64_t count) {
    return _mm256_maskload_ps(from, (__m256i)((vi32){0, 1, 2, 3, 4, 5, 6, 7} < (int32_t)count));
}

/* AMD's processors run the masked store as microcode, several times slower than these pieces. */
SIMD_INLINE void vec_store_words(void *to, vf32 v, int64_t count) {
    if (count == 8) {
        vf32_store(to, v);
    } else if (count > 4) {
        _mm_storeu_ps(to, _mm256_castps256_ps128(v));
        vquad_store_words((char *)to + 16, _mm256_extractf128_ps(v, 1), count - 4);
    } else {
        vquad_store_words(to, _mm256_castps256_ps128(v), count);
    }
}

SIMD_INLINE bool vec_any(vi32 mask) {
    return _mm256_movemask_ps((__m256)mask) != 0;
}

SIMD_INLINE void vec_stream(void *aligned, vf32 v) {
    _mm256_stream_ps(aligned, v);
}

SIMD_INLINE void vec_stream_fence(void) {
    _mm_sfence();
}
