/* Wrappers that treat a vector as groups of four lanes, which shuffle faster than whole vectors.
 *
 *   vf32_load_quads(from, offsets)   group q is the four floats at from + offsets[4 * q]
 *   vf32_transpose_quads(v)          in each group, lane i of v[k] becomes lane k of v[i]
 *   vf32_evens(a, b), vf32_odds      every second lane of a and then of b
 *   vf32_load_once(from)             a load that stays apart from the instructions that use it
 *   vf32_permute_two(a, b, index)    vf32_permute of a's lanes followed by b's
 *   vi32_lane_numbers()              0, 1, 2, ...
 *   vf32_floor(v)                    for values within the range of int32_t
 *   vf32_load_f64(from)              F32_LANES doubles as floats
 *   vi32_store_u8(to, v)             F32_LANES values from 0 to 255 as bytes
 *   bytes16_shuffle(v, index)        byte i is v[index[i]], or 0 for an index of 128;
 *                                    only where SIMD_HAS_BYTE_SHUFFLE
 *   vu8_shuffle(v, index)            the same for each group of a whole vector
 *   vi32_from_quads(quads)           joins F32_LANES / 4 groups
 */
#pragma once

#include "kernels/simd/vec.h"

typedef uint8_t bytes16 __attribute__((vector_size(16)));

/* Lists of lane numbers for __builtin_shufflevector: `pattern` of each group's first lane. */
#if VEC_BYTES == 64
#define EACH_QUAD(pattern) pattern(0), pattern(4), pattern(8), pattern(12)
#elif VEC_BYTES == 32
#define EACH_QUAD(pattern) pattern(0), pattern(4)
#else
#define EACH_QUAD(pattern) pattern(0)
#endif
#define QUAD_EVENS(q) (q), (q) + 2, F32_LANES + (q), F32_LANES + (q) + 2
#define QUAD_ODDS(q) (q) + 1, (q) + 3, F32_LANES + (q) + 1, F32_LANES + (q) + 3
#define QUAD_LANES(q) (q), (q) + 1, (q) + 2, (q) + 3
#define ALL_EVENS(q) 2 * (q), 2 * (q) + 2, 2 * (q) + 4, 2 * (q) + 6
#define ALL_ODDS(q) 2 * (q) + 1, 2 * (q) + 3, 2 * (q) + 5, 2 * (q) + 7

SIMD_INLINE bytes16 bytes16_load(const void *from) {
    bytes16 v;
    memcpy(&v, from, sizeof v);
    return v;
}

SIMD_INLINE vi32 vi32_from_quads(const bytes16 *quads) {
#if defined(SIMD_AVX512)
    __m512i v = _mm512_castsi128_si512((__m128i)quads[0]);
    v = _mm512_inserti32x4(v, (__m128i)quads[1], 1);
    v = _mm512_inserti32x4(v, (__m128i)quads[2], 2);
    return (vi32)_mm512_inserti32x4(v, (__m128i)quads[3], 3);
#elif defined(SIMD_AVX2)
    return (vi32)_mm256_set_m128i((__m128i)quads[1], (__m128i)quads[0]);
#else
    return (vi32)quads[0];
#endif
}

SIMD_INLINE vf32 vf32_load_quads(const float *from, const int32_t *offsets) {
    bytes16 quads[F32_LANES / 4];
    for (int q = 0; q < F32_LANES / 4; q++)
        quads[q] = bytes16_load(from + offsets[4 * q]);
    return (vf32)vi32_from_quads(quads);
}

SIMD_INLINE void vf32_transpose_quads(vf32 v[4]) {
    for (int round = 0; round < 2; round++) {
        vf32 a = v[0], b = v[1], c = v[2], d = v[3];
        v[0] = __builtin_shufflevector(a, b, EACH_QUAD(QUAD_EVENS));
        v[1] = __builtin_shufflevector(c, d, EACH_QUAD(QUAD_EVENS));
        v[2] = __builtin_shufflevector(a, b, EACH_QUAD(QUAD_ODDS));
        v[3] = __builtin_shufflevector(c, d, EACH_QUAD(QUAD_ODDS));
    }
}

SIMD_INLINE vf32 vf32_evens(vf32 a, vf32 b) {
    return __builtin_shufflevector(a, b, EACH_QUAD(ALL_EVENS));
}

SIMD_INLINE vf32 vf32_odds(vf32 a, vf32 b) {
    return __builtin_shufflevector(a, b, EACH_QUAD(ALL_ODDS));
}

/* Compilers would repeat the load in each permute, and on Zen a permute from memory is slow. */
SIMD_INLINE vf32 vf32_load_once(const void *from) {
    vf32 v = vf32_load(from);
#if defined(__AVX2__)
    __asm__("" : "+v"(v));
#endif
    return v;
}

SIMD_INLINE vf32 vf32_permute_two(vf32 a, vf32 b, vi32 index) {
#if defined(SIMD_AVX512)
    return _mm512_permutex2var_ps(a, (__m512i)index, b);
#elif defined(SIMD_AVX2)
    return _mm256_blendv_ps(vf32_permute(a, index), vf32_permute(b, index),
                            (vf32)((vu32)index << 28));
#else
    vi32 lane = index & (F32_LANES - 1);
    return vf32_select(index == lane, vf32_permute(a, lane), vf32_permute(b, lane));
#endif
}

SIMD_INLINE vi32 vi32_lane_numbers(void) {
    return (vi32){EACH_QUAD(QUAD_LANES)};
}

SIMD_INLINE vf32 vf32_floor(vf32 v) {
#if defined(SIMD_AVX2)
    return _mm256_floor_ps(v);
#elif defined(SIMD_NEON)
    return vrndmq_f32(v);
#else
    vi32 whole = __builtin_convertvector(v, vi32);
    return __builtin_convertvector(whole + (__builtin_convertvector(whole, vf32) > v), vf32);
#endif
}

SIMD_INLINE vf32 vf32_load_f64(const void *from) {
#if defined(SIMD_AVX2)
    const double *in = from;
    return _mm256_set_m128(_mm256_cvtpd_ps(_mm256_loadu_pd(in + 4)),
                           _mm256_cvtpd_ps(_mm256_loadu_pd(in)));
#else
    double wide __attribute__((vector_size(2 * VEC_BYTES)));
    memcpy(&wide, from, sizeof wide);
    return __builtin_convertvector(wide, vf32);
#endif
}

SIMD_INLINE void vi32_store_u8(void *to, vi32 v) {
#if defined(SIMD_AVX2)
    __m128i words = _mm_packs_epi32(_mm256_castsi256_si128((__m256i)v),
                                    _mm256_extracti128_si256((__m256i)v, 1));
    _mm_storel_epi64(to, _mm_packus_epi16(words, words));
#else
    typedef uint8_t narrow __attribute__((vector_size(F32_LANES)));
    narrow bytes = __builtin_convertvector(v, narrow);
    memcpy(to, &bytes, sizeof bytes);
#endif
}

#if defined(SIMD_AVX512) || defined(SIMD_AVX2)
#define SIMD_HAS_BYTE_SHUFFLE 1
SIMD_INLINE bytes16 bytes16_shuffle(bytes16 v, bytes16 index) {
    return (bytes16)_mm_shuffle_epi8((__m128i)v, (__m128i)index);
}

SIMD_INLINE vu8 vu8_shuffle(vu8 v, vu8 index) {
#if defined(SIMD_AVX512)
    return (vu8)_mm512_shuffle_epi8((__m512i)v, (__m512i)index);
#else
    return (vu8)_mm256_shuffle_epi8((__m256i)v, (__m256i)index);
#endif
}
#elif defined(SIMD_NEON)
#define SIMD_HAS_BYTE_SHUFFLE 1
SIMD_INLINE bytes16 bytes16_shuffle(bytes16 v, bytes16 index) {
    return vqtbl1q_u8(v, index);
}

SIMD_INLINE vu8 vu8_shuffle(vu8 v, vu8 index) {
    return vqtbl1q_u8(v, index);
}
#else
#define SIMD_HAS_BYTE_SHUFFLE 0
#endif
