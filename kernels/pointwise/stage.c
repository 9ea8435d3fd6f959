#include "kernels/pointwise/stage.h"

#include "kernels/pointwise/rows.h"

/* The type that a stage computes in. It depends on nothing but the stage and its input's type. */
static corelane_dtype working_dtype(enum stage_code code, corelane_dtype in, corelane_dtype out) {
    bool gives_integers = !dtype_is_float(out);
    if (code == STAGE_CAST)
        return out;
    if (code == STAGE_GAMMA)
        return CORELANE_FLOAT32;
    if (code <= STAGE_DIVIDE || code == STAGE_SIGMOID_BACKWARD || code == STAGE_BIT_SHIFT ||
        code == STAGE_ABS || code == STAGE_POWER || code == STAGE_KEEP_IF)
        return gives_integers ? CORELANE_INT64 : out;
    if (code >= STAGE_MINIMUM && !dtype_is_float(in) && corelane_dtype_size(in) == 8)
        return CORELANE_INT64;
    if (code == STAGE_CLAMP && gives_integers && corelane_dtype_size(out) == 8)
        return out;
    return needs_double(in) || needs_double(out) ? CORELANE_FLOAT64 : CORELANE_FLOAT32;
}

static void draw_scaled(draws_fn *draw, const double *constants, int64_t first, int64_t step,
                        float *out, int64_t count) {
    const struct math_kernels *math = math_kernels_for(isa_current());
    draw((uint64_t)constants[2] << 32 | (uint64_t)constants[3], first, step, out, count);
    math->f32[STAGE_SCALE](&constants[1], out, out, out, count);
    math->f32[STAGE_SHIFT](&constants[0], out, out, out, count);
}

static void draw_noise(const double *constants, int64_t first, int64_t step, float *out,
                       int64_t count) {
    draw_scaled(math_kernels_for(isa_current())->normal, constants, first, step, out, count);
}

static void draw_even_noise(const double *constants, int64_t first, int64_t step, float *out,
                            int64_t count) {
    draw_scaled(math_kernels_for(isa_current())->uniform, constants, first, step, out, count);
}

corelane_stage stage_make(enum stage_code code, corelane_dtype in_dtype, corelane_dtype dtype) {
    static const double costs_ns[STAGE_CODE_COUNT] = {
        [STAGE_SIGMOID] = 0.25, [STAGE_GAMMA] = 0.8, [STAGE_NOISE] = 1.5, [STAGE_EVEN_NOISE] = 0.9,
        [STAGE_EXP] = 0.25,     [STAGE_LOG] = 0.4,   [STAGE_SQRT] = 0.2,  [STAGE_POWER] = 2};
    corelane_stage stage = {sizeof stage, dtype, working_dtype(code, in_dtype, dtype),
                            .cost_ns = costs_ns[code]};
    if (code == STAGE_CAST)
        return stage;
    if (code == STAGE_NOISE || code == STAGE_EVEN_NOISE) {
        stage.field = code == STAGE_NOISE ? draw_noise : draw_even_noise;
        code = STAGE_ADD;
    }
    const struct math_kernels *math = math_kernels_for(isa_current());
    stage.row = stage.working_dtype == CORELANE_FLOAT32   ? math->f32[code]
                : stage.working_dtype == CORELANE_FLOAT64 ? math->f64[code]
                                                          : integer_math(code, stage.working_dtype);
    CHECK(stage.row);
    if (stage.working_dtype == CORELANE_FLOAT32)
        stage.streamed_row = math->f32_streamed[code];
    return stage;
}

corelane_status stage_plan_cast(corelane_step *step, corelane_dtype dtype, corelane_error *err) {
    return stage_plan(step, STAGE_CAST, dtype, NULL, 0, err);
}

corelane_status stage_plan(corelane_step *step, enum stage_code code, corelane_dtype dtype,
                           const double *constants, int count, corelane_error *err) {
    corelane_stage stage = stage_make(code, step->inputs[0]->dtype, dtype);
    stage.constants = constants;
    stage.constant_count = count;
    return corelane_step_stage(step, &stage, err);
}

corelane_status stage_plan_with(corelane_step *step, enum stage_code code, corelane_dtype dtype,
                                const corelane_view *operand, double constant,
                                corelane_error *err) {
    corelane_stage stage = stage_make(code, step->inputs[0]->dtype, dtype);
    stage.operand = operand;
    stage.constants = &constant;
    stage.constant_count = 1;
    return corelane_step_stage(step, &stage, err);
}
