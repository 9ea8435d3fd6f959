#include "tests/harness/simd_probe.h"

#include "kernels/simd/vec.h"
#include "proto/view.h"

#define DEFINE_APPLY(name, vec, real, lanes)                                                       \
    static void name(enum probe_op op, real out[], const real *const in[3], int64_t count) {       \
        for (int64_t at = 0; at < count; at += (lanes)) {                                          \
            int64_t used = min_i64(count - at, lanes);                                             \
            vec a = vec##_load_first(in[0] + at, used), b = vec##_load_first(in[1] + at, used);    \
            vec result = op == PROBE_FMA   ? vec##_fma(a, b, vec##_load_first(in[2] + at, used))   \
                         : op == PROBE_MIN ? vec##_min(a, b)                                       \
                         : op == PROBE_MAX ? vec##_max(a, b)                                       \
                                           : vec##_sqrt(a);                                        \
            vec##_store_first(out + at, result, used);                                             \
        }                                                                                          \
    }
DEFINE_APPLY(apply_f32, vf32, float, F32_LANES)
DEFINE_APPLY(apply_f64, vf64, double, F64_LANES)

static void widen(float *out, const void *in, corelane_dtype dtype) {
    vf32_store(out, dtype == CORELANE_UINT8   ? vf32_load_u8(in)
                    : dtype == CORELANE_INT16 ? vf32_load_i16(in)
                                              : vf32_load_u16(in));
}

static void permute_and_stream(float *aligned_out, const float *in, const int32_t *index) {
    vec_stream(aligned_out, vf32_permute(vf32_load(in), vi32_load(index)));
    vec_stream_fence();
}

static bool any_negative(const float *in) {
    return vec_any(vf32_load(in) < 0);
}

const struct simd_probe SIMD_NAME(simd_probe) = {
    F32_LANES, SIMD_HAS_FMA, apply_f32, apply_f64, widen, permute_and_stream, any_negative};
