/* Vectors of the width that this file is compiled for. Arithmetic uses GNU C's operators; the
 * header for each set wraps only what the compilers lack or translate badly:
 *
 *   vf32_fma(a, b, c), vf64_fma    a * b + c, rounded once where SIMD_HAS_FMA
 *   vf32_min(a, b), max, vf64_...  b if either is NaN
 *   vf32_sqrt, vf64_sqrt
 *   vf32_permute(v, index)         lane i is v[index[i]]; indices are below F32_LANES
 *   vf32_load_u8, _i16, _u16       F32_LANES integers as floats
 *   vec_load_words, vec_store_words  the first `count` 32-bit lanes only; a load zeroes the rest
 *   vec_any(mask)                  whether any lane of a comparison holds
 *   vec_stream(aligned, v)         a store that bypasses the caches; end with vec_stream_fence()
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define SIMD_JOIN_(name, suffix) name##_##suffix
#define SIMD_JOIN(name, suffix) SIMD_JOIN_(name, suffix)
#define SIMD_NAME(name) SIMD_JOIN(name, SIMD_SUFFIX)

/* Builds that only check the code would take many times longer to compile with it all inlined. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || defined(SIMD_EMULATED)
#define SIMD_IS_CHECKING 1
#define SIMD_INLINE static inline
#else
#define SIMD_IS_CHECKING 0
#define SIMD_INLINE static inline __attribute__((always_inline))
#endif

#if defined(SIMD_AVX512)
#define VEC_BYTES 64
#elif defined(SIMD_AVX2)
#define VEC_BYTES 32
#else
#define VEC_BYTES 16
#endif
#if defined(SIMD_AVX512) || defined(SIMD_NEON)
#define VEC_REGISTERS 32
#else
#define VEC_REGISTERS 16
#endif
#define F32_LANES (VEC_BYTES / 4)
#define F64_LANES (VEC_BYTES / 8)

typedef float vf32 __attribute__((vector_size(VEC_BYTES)));
typedef double vf64 __attribute__((vector_size(VEC_BYTES)));
typedef int32_t vi32 __attribute__((vector_size(VEC_BYTES)));
typedef uint32_t vu32 __attribute__((vector_size(VEC_BYTES)));
typedef int64_t vi64 __attribute__((vector_size(VEC_BYTES)));
typedef uint64_t vu64 __attribute__((vector_size(VEC_BYTES)));
typedef uint8_t vu8 __attribute__((vector_size(VEC_BYTES)));

/* Loads and stores take any alignment. */
#define VEC_DEFINE(vec, scalar, mask)                                                              \
    SIMD_INLINE vec vec##_load(const void *from) {                                                 \
        vec v;                                                                                     \
        memcpy(&v, from, sizeof v);                                                                \
        return v;                                                                                  \
    }                                                                                              \
    SIMD_INLINE void vec##_store(void *to, vec v) {                                                \
        memcpy(to, &v, sizeof v);                                                                  \
    }                                                                                              \
    SIMD_INLINE vec vec##_splat(scalar x) {                                                        \
        return x - (vec){0};                                                                       \
    }                                                                                              \
    SIMD_INLINE vec vec##_select(mask where, vec yes, vec no) {                                    \
        return (vec)((where & (mask)yes) | (~where & (mask)no));                                   \
    }
VEC_DEFINE(vf32, float, vi32)
VEC_DEFINE(vf64, double, vi64)
VEC_DEFINE(vi32, int32_t, vi32)
VEC_DEFINE(vu8, uint8_t, vu8)

/* The first `count` of four 32-bit lanes, in pieces, for sets that lack a fast masked access. */
typedef float vquad __attribute__((vector_size(16)));
typedef double vquad_halves __attribute__((vector_size(16)));

SIMD_INLINE vquad vquad_load_words(const void *from, int64_t count) {
    vquad v = {0};
    float last = 0;
    double pair = 0;
    if (count & 4) {
        memcpy(&v, from, sizeof v);
        return v;
    }
    if (count & 1)
        memcpy(&last, (const char *)from + (count & 2) * 4, sizeof last);
    v[0] = last;
    if (count & 2) {
        memcpy(&pair, from, sizeof pair);
        v = (vquad)(vquad_halves){pair, ((vquad_halves)v)[0]};
    }
    return v;
}

SIMD_INLINE void vquad_store_words(void *to, vquad v, int64_t count) {
    if (count & 4)
        memcpy(to, &v, sizeof v);
    if (count & 2) {
        memcpy(to, &v, 8);
        v = __builtin_shufflevector(v, v, 2, 3, 2, 3);
    }
    if (count & 1)
        memcpy((char *)to + (count & 2) * 4, &v, 4);
}

#if defined(SIMD_AVX512)
#include "kernels/simd/avx512.h"
#elif defined(SIMD_AVX2)
#include "kernels/simd/avx2.h"
#elif defined(SIMD_NEON)
#include "kernels/simd/neon.h"
#else
#include "kernels/simd/baseline.h"
#endif

/* These touch only the first `count` elements, from none to a whole vector. */
#define VEC_DEFINE_FIRST(vec, words)                                                               \
    SIMD_INLINE vec vec##_load_first(const void *from, int64_t count) {                            \
        return (vec)vec_load_words(from, count * (words));                                         \
    }                                                                                              \
    SIMD_INLINE void vec##_store_first(void *to, vec v, int64_t count) {                           \
        vec_store_words(to, (vf32)v, count *(words));                                              \
    }
VEC_DEFINE_FIRST(vf32, 1)
VEC_DEFINE_FIRST(vf64, 2)
VEC_DEFINE_FIRST(vi32, 1)
