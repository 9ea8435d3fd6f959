/* Moves bytes within 16-byte lanes. A `vlanes` holds LANE_COUNT of them, each treated alike:
 *
 *   lanes_load(from, step)         lane i is the 16 bytes at from + i * step
 *   lanes_zip(a, b, size, high)    a's and b's elements in turn, from their low or high halves
 *   lanes_pick(v, index)           byte i is v[index[i]], or 0 if that index is 128; only where
 *                                  SIMD_HAS_PICK
 */
#pragma once

#include "kernels/simd/vec.h"

#if defined(SIMD_AVX2) || defined(SIMD_AVX512)
#define LANE_COUNT 2
#else
#define LANE_COUNT 1
#endif
#define LANES_BYTES (16 * LANE_COUNT)

typedef uint8_t vlanes __attribute__((vector_size(LANES_BYTES)));

SIMD_INLINE void lanes_store(void *to, vlanes v) {
    memcpy(to, &v, sizeof v);
}

#if LANE_COUNT == 2

#define SIMD_HAS_PICK 1

SIMD_INLINE vlanes lanes_load(const void *from, int64_t step) {
    __m128i second = _mm_loadu_si128((const void *)((const char *)from + step));
    return (vlanes)_mm256_inserti128_si256(_mm256_castsi128_si256(_mm_loadu_si128(from)), second,
                                           1);
}

SIMD_INLINE vlanes lanes_zip(vlanes a, vlanes b, int size, bool high) {
    __m256i x = (__m256i)a, y = (__m256i)b;
    if (size == 1)
        return (vlanes)(high ? _mm256_unpackhi_epi8(x, y) : _mm256_unpacklo_epi8(x, y));
    if (size == 2)
        return (vlanes)(high ? _mm256_unpackhi_epi16(x, y) : _mm256_unpacklo_epi16(x, y));
    if (size == 4)
        return (vlanes)(high ? _mm256_unpackhi_epi32(x, y) : _mm256_unpacklo_epi32(x, y));
    return (vlanes)(high ? _mm256_unpackhi_epi64(x, y) : _mm256_unpacklo_epi64(x, y));
}

SIMD_INLINE vlanes lanes_pick(vlanes v, vlanes index) {
    return (vlanes)_mm256_shuffle_epi8((__m256i)v, (__m256i)index);
}

#else

SIMD_INLINE vlanes lanes_load(const void *from, int64_t step) {
    (void)step;
    return vu8_load(from);
}

SIMD_INLINE vlanes lanes_zip(vlanes a, vlanes b, int size, bool high) {
    typedef int16_t vi16 __attribute__((vector_size(16)));
    if (size == 1 && high)
        return __builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30,
                                       15, 31);
    if (size == 1)
        return __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7,
                                       23);
    if (size == 2)
        return (vlanes)(high ? __builtin_shufflevector((vi16)a, (vi16)b, 4, 12, 5, 13, 6, 14, 7, 15)
                             : __builtin_shufflevector((vi16)a, (vi16)b, 0, 8, 1, 9, 2, 10, 3, 11));
    if (size == 4)
        return (vlanes)(high ? __builtin_shufflevector((vi32)a, (vi32)b, 2, 6, 3, 7)
                             : __builtin_shufflevector((vi32)a, (vi32)b, 0, 4, 1, 5));
    return (vlanes)(high ? __builtin_shufflevector((vi64)a, (vi64)b, 1, 3)
                         : __builtin_shufflevector((vi64)a, (vi64)b, 0, 2));
}

#if defined(SIMD_NEON)
#define SIMD_HAS_PICK 1

SIMD_INLINE vlanes lanes_pick(vlanes v, vlanes index) {
    return (vlanes)vqtbl1q_u8((uint8x16_t)v, (uint8x16_t)index);
}
#else
#define SIMD_HAS_PICK 0
#endif

#endif
