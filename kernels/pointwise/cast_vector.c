/* Conversions between element types. Most pairs are one loop, which the compiler vectorises; the
 * rest go through a type that loses nothing, a chunk at a time. */
#include <math.h>

#include "kernels/pointwise/rows.h"
#include "kernels/simd/vec.h"

#define CHUNK 512

typedef void cast_fn(const void *restrict in, void *restrict out, int64_t count);

#define DEFINE(name, from_type, to_type, formula)                                                  \
    static void name(const void *restrict in, void *restrict out, int64_t count) {                 \
        typedef from_type source;                                                                  \
        typedef to_type target;                                                                    \
        for (int64_t i = 0; i < count; i++) {                                                      \
            source x = ((const source *)in)[i];                                                    \
            ((target *)out)[i] = (target)(formula);                                                \
        }                                                                                          \
    }

/* An integer's bits do not depend on whether the target is signed. */
#define DEFINE_FROM_INTEGER(name, type, value)                                                     \
    DEFINE(name##_to_bool, type, uint8_t, x != 0)                                                  \
    DEFINE(name##_to_8, type, uint8_t, value)                                                      \
    DEFINE(name##_to_16, type, uint16_t, value)                                                    \
    DEFINE(name##_to_32, type, uint32_t, value)                                                    \
    DEFINE(name##_to_64, type, uint64_t, value)                                                    \
    DEFINE(name##_to_f32, type, float, value)                                                      \
    DEFINE(name##_to_f64, type, double, value)
#define FROM_INTEGER(name)                                                                         \
    {                                                                                              \
        NULL, name##_to_bool, name##_to_8, name##_to_8, name##_to_16, name##_to_16, name##_to_32,  \
            name##_to_32, name##_to_64, name##_to_64, NULL, name##_to_f32, name##_to_f64           \
    }

DEFINE_FROM_INTEGER(flag, uint8_t, x != 0)
DEFINE_FROM_INTEGER(i8, int8_t, x)
DEFINE_FROM_INTEGER(u8, uint8_t, x)
DEFINE_FROM_INTEGER(i16, int16_t, x)
DEFINE_FROM_INTEGER(u16, uint16_t, x)
DEFINE_FROM_INTEGER(i32, int32_t, x)
DEFINE_FROM_INTEGER(u32, uint32_t, x)
DEFINE_FROM_INTEGER(i64, int64_t, x)
DEFINE_FROM_INTEGER(u64, uint64_t, x)

DEFINE(f32_to_bool, float, uint8_t, x != 0)
DEFINE(f32_to_f64, float, double, x)
DEFINE(f64_to_bool, double, uint8_t, x != 0)
DEFINE(f64_to_f32, double, float, x)
DEFINE(f64_to_u32, double, uint32_t, x >= 0x1p32 ? UINT32_MAX : x > 0 ? (uint32_t)x : 0)
DEFINE(f64_to_u64, double, uint64_t, x >= 0x1p64 ? UINT64_MAX : x > 0 ? (uint64_t)x : 0)

SIMD_INLINE vi64 saturate_to_i64(vf64 x) {
    /* The greatest double below 2^63 is 1023 short of INT64_MAX. */
    vf64 held = vf64_select(x >= 0, vf64_min(x, vf64_splat(0x1p63 - 1024)),
                            vf64_min(vf64_max(vf64_splat(-0x1p63), x), (vf64){0}));
    return __builtin_convertvector(held, vi64) | ((vi64)(x >= 0x1p63) & 1023);
}

static void f64_to_i64(const void *restrict in, void *restrict out, int64_t count) {
    const double *from = in;
    int64_t *to = out;
    for (; count >= F64_LANES; count -= F64_LANES, from += F64_LANES, to += F64_LANES)
        vf64_store(to, (vf64)saturate_to_i64(vf64_load(from)));
    if (count > 0)
        vf64_store_first(to, (vf64)saturate_to_i64(vf64_load_first(from, count)), count);
}

/* The functions below work in place on whole vectors of a chunk. */
#define FOR_VECTORS(i, lanes) for (int64_t i = 0; (i) < count; (i) += (lanes))

static void widen_halves(int32_t *chunk, int64_t count) {
    FOR_VECTORS(i, F32_LANES) {
        vi32 half = vi32_load(chunk + i), size = (half & 0x7fff) << 13;
        vi32 normal = size + ((127 - 15) << 23);
        vi32 tiny = (vi32)(__builtin_convertvector(half & 0x3ff, vf32) * 0x1p-24F);
        vi32 bits = vi32_select(size < 1 << 23, tiny, normal) | ((size >= 31 << 23) & 0x7f800000);
        vi32_store(chunk + i, bits | (vi32)((vu32)(half & 0x8000) << 16));
    }
}

static void narrow_to_halves(int32_t *chunk, int64_t count) {
    FOR_VECTORS(i, F32_LANES) {
        vi32 bits = vi32_load(chunk + i), size = bits & INT32_MAX;
        /* Adding 0.5 rounds to a multiple of 2^-24, the step between subnormal halves. */
        vi32 tiny = (vi32)((vf32)size + 0.5F) - (vi32)vf32_splat(0.5F);
        vi32 normal = (size - ((127 - 15) << 23) + 0xfff + (size >> 13 & 1)) >> 13;
        vi32 half = vi32_select(size < (127 - 14) << 23, tiny, normal);
        half = vi32_select(size >= (127 + 16) << 23, 0x7c00 | ((size > 0x7f800000) & 0x200), half);
        vi32_store(chunk + i, half | (bits >> 16 & 0x8000));
    }
}

/* Cuts to float's precision but keeps a trace of what was cut, so a later rounding is exact. */
static void f64_to_odd_f32(const double *in, float *out, int64_t count) {
    const uint64_t cut = ((uint64_t)1 << 29) - 1;
    for (int64_t i = 0; i < count; i++) {
        uint64_t bits;
        double kept;
        memcpy(&bits, &in[i], sizeof bits);
        bits = (bits | ((bits & cut) + cut)) & ~cut;
        memcpy(&kept, &bits, sizeof kept);
        out[i] = (float)kept;
    }
}

static const struct {
    double low, high;
} limits[] = {
    [CORELANE_INT8] = {INT8_MIN, INT8_MAX},    [CORELANE_UINT8] = {0, UINT8_MAX},
    [CORELANE_INT16] = {INT16_MIN, INT16_MAX}, [CORELANE_UINT16] = {0, UINT16_MAX},
    [CORELANE_INT32] = {INT32_MIN, INT32_MAX},
};

#define DEFINE_SATURATE(name, vec, type, lanes)                                                    \
    static void name(const type *in, corelane_dtype to, int32_t *chunk, int64_t count) {           \
        typedef int32_t whole __attribute__((vector_size(4 * (lanes))));                           \
        vec low = vec##_splat(limits[to].low), high = vec##_splat(limits[to].high);                \
        FOR_VECTORS(i, lanes) {                                                                    \
            vec x =                                                                                \
                count - i >= (lanes) ? vec##_load(in + i) : vec##_load_first(in + i, count - i);   \
            x = vec##_select(x >= (vec){0}, vec##_min(x, high),                                    \
                             vec##_min(vec##_max(low, x), (vec){0}));                              \
            whole truncated = __builtin_convertvector(x, whole);                                   \
            memcpy(chunk + i, &truncated, sizeof truncated);                                       \
        }                                                                                          \
    }
DEFINE_SATURATE(saturate_f32, vf32, float, F32_LANES)
DEFINE_SATURATE(saturate_f64, vf64, double, F64_LANES)

static cast_fn *const direct[CORELANE_FLOAT64 + 1][CORELANE_FLOAT64 + 1] = {
    [CORELANE_BOOL] = FROM_INTEGER(flag),
    [CORELANE_INT8] = FROM_INTEGER(i8),
    [CORELANE_UINT8] = FROM_INTEGER(u8),
    [CORELANE_INT16] = FROM_INTEGER(i16),
    [CORELANE_UINT16] = FROM_INTEGER(u16),
    [CORELANE_INT32] = FROM_INTEGER(i32),
    [CORELANE_UINT32] = FROM_INTEGER(u32),
    [CORELANE_INT64] = FROM_INTEGER(i64),
    [CORELANE_UINT64] = FROM_INTEGER(u64),
    [CORELANE_FLOAT32] = {[CORELANE_BOOL] = f32_to_bool, [CORELANE_FLOAT64] = f32_to_f64},
    [CORELANE_FLOAT64] = {[CORELANE_BOOL] = f64_to_bool,
                          [CORELANE_UINT32] = f64_to_u32,
                          [CORELANE_INT64] = f64_to_i64,
                          [CORELANE_UINT64] = f64_to_u64,
                          [CORELANE_FLOAT32] = f64_to_f32},
};

static void cast(corelane_dtype from, const void *in, corelane_dtype to, void *out, int64_t count);

static void cast_chunk(corelane_dtype from, const void *in, corelane_dtype to, void *out,
                       int64_t count) {
    _Alignas(64) union {
        int32_t i32[CHUNK];
        float f32[CHUNK];
        double f64[CHUNK];
    } chunk;
    vi32_store(chunk.i32 + (count - 1) / F32_LANES * F32_LANES, (vi32){0});
    if (from == CORELANE_FLOAT16) {
        u16_to_32(in, chunk.i32, count);
        widen_halves(chunk.i32, count);
        cast(CORELANE_FLOAT32, chunk.f32, to, out, count);
    } else if (to == CORELANE_FLOAT16) {
        if (from == CORELANE_FLOAT64)
            f64_to_odd_f32(in, chunk.f32, count);
        else
            cast(from, in, CORELANE_FLOAT32, chunk.f32, count);
        narrow_to_halves(chunk.i32, count);
        i32_to_16(chunk.i32, out, count);
    } else if (from == CORELANE_FLOAT32 && corelane_dtype_size(to) > 2) {
        f32_to_f64(in, chunk.f64, count);
        cast(CORELANE_FLOAT64, chunk.f64, to, out, count);
    } else {
        if (from == CORELANE_FLOAT32)
            saturate_f32(in, to, chunk.i32, count);
        else
            saturate_f64(in, to, chunk.i32, count);
        direct[CORELANE_INT32][to](chunk.i32, out, count);
    }
}

static void cast(corelane_dtype from, const void *in, corelane_dtype to, void *out, int64_t count) {
    if (direct[from][to]) {
        direct[from][to](in, out, count);
        return;
    }
    size_t in_size = corelane_dtype_size(from), out_size = corelane_dtype_size(to);
    if (from == to) {
        memcpy(out, in, (size_t)count * in_size);
        return;
    }
    for (int64_t done = 0; done < count; done += CHUNK)
        cast_chunk(from, (const char *)in + (size_t)done * in_size, to,
                   (char *)out + (size_t)done * out_size, min_i64(CHUNK, count - done));
}

const struct cast_kernels SIMD_NAME(cast_kernels) = {.cast = cast};
