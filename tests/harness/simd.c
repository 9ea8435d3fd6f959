/* The vector wrappers against the arithmetic that vec.h promises. */
#include <math.h>

#include "tests/harness/harness.h"
#include "tests/harness/simd_probe.h"

/* The expected values are worked out here, so there is no twin. */
const struct simd_probe simd_probe_plain = {0};

static double expected_value(enum probe_op op, bool is_fused, bool is_f32, const double x[3]) {
    if (op == PROBE_FMA && is_fused)
        return is_f32 ? fmaf(x[0], x[1], x[2]) : fma(x[0], x[1], x[2]);
    if (op == PROBE_FMA)
        return is_f32 ? (float)x[0] * (float)x[1] + (float)x[2] : x[0] * x[1] + x[2];
    if (op == PROBE_SQRT)
        return sqrt(x[0]);
    return (op == PROBE_MIN ? x[0] < x[1] : x[0] > x[1]) ? x[0] : x[1];
}

static void check_op(const struct simd_probe *probe, enum probe_op op, corelane_dtype dtype,
                     int64_t count) {
    harness_case("wrapper %d on %" PRId64 " elements", op, count);
    bool is_f32 = dtype == CORELANE_FLOAT32;
    void *in[3], *actual = harness_array(dtype, count), *expected = harness_array(dtype, count);
    for (int i = 0; i < 3; i++) {
        in[i] = harness_random_array(dtype, count, -9, 9);
        harness_add_specials(in[i], dtype, count);
    }
    for (int64_t at = 0; at < count; at++) {
        double x[3];
        for (int i = 0; i < 3; i++)
            x[i] = harness_get(in[i], dtype, at);
        harness_set(expected, dtype, at, expected_value(op, probe->has_fma, is_f32, x));
    }
    if (is_f32)
        probe->apply_f32(op, actual, (const float *const[]){in[0], in[1], in[2]}, count);
    else
        probe->apply_f64(op, actual, (const double *const[]){in[0], in[1], in[2]}, count);
    harness_expect_same(actual, expected, dtype, count);
}

HARNESS_CHECK(simd_arithmetic_is_as_documented) {
    for (enum probe_op op = 0; op < PROBE_OP_COUNT; op++)
        for (int64_t count = 0; count <= HARNESS_MAX_TAIL; count++) {
            check_op(simd_probe_for(isa), op, CORELANE_FLOAT32, count);
            check_op(simd_probe_for(isa), op, CORELANE_FLOAT64, count);
        }
}

HARNESS_CHECK(simd_loads_widen_integers_exactly) {
    static const struct {
        corelane_dtype dtype;
        double low, high;
    } types[] = {
        {CORELANE_UINT8, 0, 256}, {CORELANE_INT16, -32768, 32768}, {CORELANE_UINT16, 0, 65536}};
    const struct simd_probe *probe = simd_probe_for(isa);
    for (size_t t = 0; t < COUNT_OF(types); t++) {
        harness_case("%s", corelane_dtype_name(types[t].dtype));
        void *in =
            harness_random_array(types[t].dtype, probe->f32_lanes, types[t].low, types[t].high);
        float *out = harness_array(CORELANE_FLOAT32, probe->f32_lanes);
        probe->widen(out, in, types[t].dtype);
        for (int i = 0; i < probe->f32_lanes; i++)
            assert_near(out[i], harness_get(in, types[t].dtype, i), 0);
    }
}

HARNESS_CHECK(simd_permute_and_any_reach_every_lane) {
    const struct simd_probe *probe = simd_probe_for(isa);
    for (int lane = 0; lane < probe->f32_lanes; lane++) {
        harness_case("lane %d", lane);
        float *in = harness_random_array(CORELANE_FLOAT32, probe->f32_lanes, 1, 9);
        int32_t *index =
            harness_random_array(CORELANE_INT32, probe->f32_lanes, 0, probe->f32_lanes);
        float *out = harness_scratch(probe->f32_lanes * sizeof *out);
        probe->permute_and_stream(out, in, index);
        for (int i = 0; i < probe->f32_lanes; i++)
            assert_near(out[i], in[index[i]], 0);
        assert_false(probe->any_negative(in));
        in[lane] = -1;
        assert_true(probe->any_negative(in));
    }
}
