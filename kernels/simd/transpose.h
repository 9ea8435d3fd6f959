/* Transposes between memory and registers, sixteen bytes of each line at a time.
 *
 *   vf32_load_transposed(v, lines, at)    lane l of v[e] is element e at lines[l] + at, for e < 4
 *   vf32_store_transposed(lines, at, v)   the reverse
 *   vf64_...                              the same for e < 2
 *   vec_repeat_quad(from)                 sixteen bytes in every quad
 *   vf32_spread_quads(out, v)             each quad of out[e] is filled with its lane e of v
 *
 * Loads and stores move the data across 16-byte boundaries, which leaves only the cheap shuffles.
 */
#pragma once

#include "kernels/simd/vec.h"

SIMD_INLINE vquad vquad_load(const char *from) {
    return vquad_load_words(from, 4);
}

/* vec_load_quads takes quad q from lines[q * step] + at, and vec_store_quads puts it there.
 * ALL_QUADS repeats a shuffle's indices for every quad of a vector with `lanes` in each. */
#if VEC_BYTES == 64
#define ALL_QUADS(pattern, lanes)                                                                  \
    pattern(0), pattern(lanes), pattern(2 * (lanes)), pattern(3 * (lanes))

SIMD_INLINE vf32 vec_load_quads(char *const *lines, int step, int64_t at) {
    vf32 v = _mm512_castps128_ps512(vquad_load(lines[0] + at));
    v = _mm512_insertf32x4(v, vquad_load(lines[step] + at), 1);
    v = _mm512_insertf32x4(v, vquad_load(lines[2 * step] + at), 2);
    return _mm512_insertf32x4(v, vquad_load(lines[3 * step] + at), 3);
}

SIMD_INLINE void vec_store_quads(char *const *lines, int step, int64_t at, vf32 v) {
    vquad_store_words(lines[0] + at, _mm512_castps512_ps128(v), 4);
    vquad_store_words(lines[step] + at, _mm512_extractf32x4_ps(v, 1), 4);
    vquad_store_words(lines[2 * step] + at, _mm512_extractf32x4_ps(v, 2), 4);
    vquad_store_words(lines[3 * step] + at, _mm512_extractf32x4_ps(v, 3), 4);
}
#elif VEC_BYTES == 32
#define ALL_QUADS(pattern, lanes) pattern(0), pattern(lanes)

SIMD_INLINE vf32 vec_load_quads(char *const *lines, int step, int64_t at) {
    return _mm256_insertf128_ps(_mm256_castps128_ps256(vquad_load(lines[0] + at)),
                                vquad_load(lines[step] + at), 1);
}

SIMD_INLINE void vec_store_quads(char *const *lines, int step, int64_t at, vf32 v) {
    vquad_store_words(lines[0] + at, _mm256_castps256_ps128(v), 4);
    vquad_store_words(lines[step] + at, _mm256_extractf128_ps(v, 1), 4);
}
#else
#define ALL_QUADS(pattern, lanes) pattern(0)

SIMD_INLINE vf32 vec_load_quads(char *const *lines, int step, int64_t at) {
    (void)step;
    return vquad_load(lines[0] + at);
}

SIMD_INLINE void vec_store_quads(char *const *lines, int step, int64_t at, vf32 v) {
    (void)step;
    vf32_store(lines[0] + at, v);
}
#endif

SIMD_INLINE vf32 vec_repeat_quad(const char *from) {
#if VEC_BYTES == 64
    return _mm512_broadcast_f32x4(vquad_load(from));
#elif VEC_BYTES == 32
    return _mm256_set_m128(vquad_load(from), vquad_load(from));
#else
    return vquad_load(from);
#endif
}

#define SPREAD_0(at) (at), (at), (at), (at)
#define SPREAD_1(at) SPREAD_0((at) + 1)
#define SPREAD_2(at) SPREAD_0((at) + 2)
#define SPREAD_3(at) SPREAD_0((at) + 3)

SIMD_INLINE void vf32_spread_quads(vf32 out[4], vf32 v) {
    out[0] = __builtin_shufflevector(v, v, ALL_QUADS(SPREAD_0, 4));
    out[1] = __builtin_shufflevector(v, v, ALL_QUADS(SPREAD_1, 4));
    out[2] = __builtin_shufflevector(v, v, ALL_QUADS(SPREAD_2, 4));
    out[3] = __builtin_shufflevector(v, v, ALL_QUADS(SPREAD_3, 4));
}

#define LOW_F32(at) (at), (at) + F32_LANES, (at) + 1, (at) + F32_LANES + 1
#define HIGH_F32(at) LOW_F32((at) + 2)
#define LOW_F64(at) (at), (at) + F64_LANES
#define HIGH_F64(at) LOW_F64((at) + 1)

SIMD_INLINE void vf64_transpose_2x2(vf64 out[2], vf64 a, vf64 b) {
    out[0] = __builtin_shufflevector(a, b, ALL_QUADS(LOW_F64, 2));
    out[1] = __builtin_shufflevector(a, b, ALL_QUADS(HIGH_F64, 2));
}

SIMD_INLINE void vf32_transpose_4x4(vf32 out[4], vf32 a, vf32 b, vf32 c, vf32 d) {
    vf64 low[2], high[2];
    vf64_transpose_2x2(low, (vf64)__builtin_shufflevector(a, b, ALL_QUADS(LOW_F32, 4)),
                       (vf64)__builtin_shufflevector(c, d, ALL_QUADS(LOW_F32, 4)));
    vf64_transpose_2x2(high, (vf64)__builtin_shufflevector(a, b, ALL_QUADS(HIGH_F32, 4)),
                       (vf64)__builtin_shufflevector(c, d, ALL_QUADS(HIGH_F32, 4)));
    out[0] = (vf32)low[0];
    out[1] = (vf32)low[1];
    out[2] = (vf32)high[0];
    out[3] = (vf32)high[1];
}

SIMD_INLINE void vf32_load_transposed(vf32 v[4], char *const lines[F32_LANES], int64_t at) {
    vf32_transpose_4x4(v, vec_load_quads(lines, 4, at), vec_load_quads(lines + 1, 4, at),
                       vec_load_quads(lines + 2, 4, at), vec_load_quads(lines + 3, 4, at));
}

SIMD_INLINE void vf64_load_transposed(vf64 v[2], char *const lines[F64_LANES], int64_t at) {
    vf64_transpose_2x2(v, (vf64)vec_load_quads(lines, 2, at),
                       (vf64)vec_load_quads(lines + 1, 2, at));
}

SIMD_INLINE void vf32_store_transposed(char *const lines[F32_LANES], int64_t at, const vf32 v[4]) {
    vf32 out[4];
    vf32_transpose_4x4(out, v[0], v[1], v[2], v[3]);
    for (int e = 0; e < 4; e++)
        vec_store_quads(lines + e, 4, at, out[e]);
}

SIMD_INLINE void vf64_store_transposed(char *const lines[F64_LANES], int64_t at, const vf64 v[2]) {
    vf64 out[2];
    vf64_transpose_2x2(out, v[0], v[1]);
    for (int e = 0; e < 2; e++)
        vec_store_quads(lines + e, 2, at, (vf32)out[e]);
}
