/* Each set's wrappers from kernels/simd/vec.h, applied to arrays so that they can be checked. */
#pragma once

#include "kernels/simd/isa.h"

enum probe_op { PROBE_FMA, PROBE_MIN, PROBE_MAX, PROBE_SQRT, PROBE_OP_COUNT };

struct simd_probe {
    int f32_lanes;
    bool has_fma;
    void (*apply_f32)(enum probe_op op, float *out, const float *const in[3], int64_t count);
    void (*apply_f64)(enum probe_op op, double *out, const double *const in[3], int64_t count);
    /* These take one whole vector. `widen` takes uint8, int16 or uint16. */
    void (*widen)(float *out, const void *in, corelane_dtype dtype);
    void (*permute_and_stream)(float *aligned_out, const float *in, const int32_t *index);
    bool (*any_negative)(const float *in);
};
ISA_DECLARE(simd_probe)
