/* The wrappers for 64-bit Arm. Included by vec.h, which documents them. */
#pragma once

#include <arm_neon.h>

#define SIMD_HAS_FMA 1

SIMD_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) {
    return vfmaq_f32(c, a, b);
}

SIMD_INLINE vf32 vf32_min(vf32 a, vf32 b) {
    return vf32_select(a < b, a, b);
}

SIMD_INLINE vf32 vf32_max(vf32 a, vf32 b) {
    return vf32_select(a > b, a, b);
}

SIMD_INLINE vf32 vf32_sqrt(vf32 a) {
    return vsqrtq_f32(a);
}

SIMD_INLINE vf64 vf64_fma(vf64 a, vf64 b, vf64 c) {
    return vfmaq_f64(c, a, b);
}

SIMD_INLINE vf64 vf64_min(vf64 a, vf64 b) {
    return vf64_select(a < b, a, b);
}

SIMD_INLINE vf64 vf64_max(vf64 a, vf64 b) {
    return vf64_select(a > b, a, b);
}

SIMD_INLINE vf64 vf64_sqrt(vf64 a) {
    return vsqrtq_f64(a);
}

SIMD_INLINE vf32 vf32_permute(vf32 v, vi32 index) {
    return (vf32)vqtbl1q_u8((uint8x16_t)v, (uint8x16_t)(index * 0x04040404 + 0x03020100));
}

SIMD_INLINE vf32 vf32_load_u8(const void *from) {
    uint32_t in;
    memcpy(&in, from, sizeof in);
    return vcvtq_f32_u32(vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(in)))));
}

SIMD_INLINE vf32 vf32_load_i16(const void *from) {
    return vcvtq_f32_s32(vmovl_s16(vreinterpret_s16_u8(vld1_u8(from))));
}

SIMD_INLINE vf32 vf32_load_u16(const void *from) {
    return vcvtq_f32_u32(vmovl_u16(vreinterpret_u16_u8(vld1_u8(from))));
}

SIMD_INLINE vf32 vec_load_words(const void *from, int64_t count) {
    return vquad_load_words(from, count);
}

SIMD_INLINE void vec_store_words(void *to, vf32 v, int64_t count) {
    vquad_store_words(to, v, count);
}

SIMD_INLINE bool vec_any(vi32 mask) {
    return vmaxvq_u32((uint32x4_t)mask) != 0;
}

SIMD_INLINE void vec_stream(void *aligned, vf32 v) {
    vf32_store(aligned, v);
}

SIMD_INLINE void vec_stream_fence(void) {
    /* The stores above are ordinary ones. */
}
