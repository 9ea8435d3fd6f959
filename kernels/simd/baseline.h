/* The wrappers in portable GNU C. Included by vec.h, which documents them. */
#pragma once

#define SIMD_HAS_FMA 0

SIMD_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) {
    return a * b + c;
}

SIMD_INLINE vf32 vf32_min(vf32 a, vf32 b) {
    return vf32_select(a < b, a, b);
}

SIMD_INLINE vf32 vf32_max(vf32 a, vf32 b) {
    return vf32_select(a > b, a, b);
}

SIMD_INLINE vf32 vf32_sqrt(vf32 a) {
    vf32 out = {0};
    for (int i = 0; i < F32_LANES; i++)
        out[i] = __builtin_sqrtf(a[i]);
    return out;
}

SIMD_INLINE vf64 vf64_fma(vf64 a, vf64 b, vf64 c) {
    return a * b + c;
}

SIMD_INLINE vf64 vf64_min(vf64 a, vf64 b) {
    return vf64_select(a < b, a, b);
}

SIMD_INLINE vf64 vf64_max(vf64 a, vf64 b) {
    return vf64_select(a > b, a, b);
}

SIMD_INLINE vf64 vf64_sqrt(vf64 a) {
    vf64 out = {0};
    for (int i = 0; i < F64_LANES; i++)
        out[i] = __builtin_sqrt(a[i]);
    return out;
}

SIMD_INLINE vf32 vf32_permute(vf32 v, vi32 index) {
    return (vf32){v[index[0]], v[index[1]], v[index[2]], v[index[3]]};
}

SIMD_INLINE vf32 vf32_load_u8(const void *from) {
    uint8_t in[F32_LANES];
    memcpy(in, from, sizeof in);
    return __builtin_convertvector((vi32){in[0], in[1], in[2], in[3]}, vf32);
}

SIMD_INLINE vf32 vf32_load_i16(const void *from) {
    int16_t in[F32_LANES];
    memcpy(in, from, sizeof in);
    return __builtin_convertvector((vi32){in[0], in[1], in[2], in[3]}, vf32);
}

SIMD_INLINE vf32 vf32_load_u16(const void *from) {
    uint16_t in[F32_LANES];
    memcpy(in, from, sizeof in);
    return __builtin_convertvector((vi32){in[0], in[1], in[2], in[3]}, vf32);
}

SIMD_INLINE vf32 vec_load_words(const void *from, int64_t count) {
    return vquad_load_words(from, count);
}

SIMD_INLINE void vec_store_words(void *to, vf32 v, int64_t count) {
    vquad_store_words(to, v, count);
}

SIMD_INLINE bool vec_any(vi32 mask) {
    return (((vi64)mask)[0] | ((vi64)mask)[1]) != 0;
}

SIMD_INLINE void vec_stream(void *aligned, vf32 v) {
    vf32_store(aligned, v);
}

SIMD_INLINE void vec_stream_fence(void) {
    /* The stores above are ordinary ones. */
}
