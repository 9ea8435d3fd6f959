#include "kernels/array/elementwise.h"

corelane_dtype elementwise_dtype(const corelane_view *a, const corelane_view *b) {
    corelane_dtype dtype = dtype_common(a->dtype, b->dtype);
    if ((a->ndim == 0) != (b->ndim == 0)) {
        corelane_dtype number = (a->ndim ? b : a)->dtype, tensor = (a->ndim ? a : b)->dtype;
        dtype = dtype_category(number) <= dtype_category(tensor) ? tensor : dtype;
    }
    return dtype_is_float(dtype) ? float_result(dtype) : dtype;
}

corelane_status elementwise_plan_function(corelane_step *step, enum stage_code code,
                                          corelane_error *err) {
    corelane_dtype in = step->inputs[0]->dtype;
    corelane_stage stage =
        stage_make(code, in, needs_double(in) ? CORELANE_FLOAT64 : CORELANE_FLOAT32);
    stage.kind = CORELANE_KIND_IMAGE;
    return corelane_step_stage(step, &stage, err);
}

/* `common` is the type in which the inputs are compared or combined. */
static corelane_status plan_pair(corelane_step *step, enum stage_code code, corelane_dtype common,
                                 unsigned orders, corelane_error *err) {
    const corelane_view *a = step->inputs[0], *b = step->inputs[1];
    double constants[ORDER_CONSTANT_COUNT] = {[UNSIGNED_X] = a->dtype == CORELANE_UINT64,
                                              [UNSIGNED_Y] = b->dtype == CORELANE_UINT64,
                                              [UNSIGNED_RESULT] = common == CORELANE_UINT64};
    for (int i = 0; i < UNSIGNED_X; i++)
        constants[i] = orders >> i & 1;
    corelane_stage stage = stage_make(code, common, code == STAGE_COMPARE ? CORELANE_BOOL : common);
    stage.operand = b;
    stage.constants = constants;
    stage.constant_count = ORDER_CONSTANT_COUNT;
    if (code == STAGE_COMPARE || dtype_is_float(common))
        stage.kind = code == STAGE_COMPARE ? CORELANE_KIND_LABEL : CORELANE_KIND_IMAGE;
    return corelane_step_stage(step, &stage, err);
}

corelane_status elementwise_plan_operands(corelane_step *step, enum stage_code code,
                                          corelane_error *err) {
    corelane_dtype dtype = elementwise_dtype(step->inputs[0], step->inputs[1]);
    bool counts = code == STAGE_POWER && dtype == CORELANE_BOOL;
    return plan_pair(step, code, counts ? CORELANE_INT8 : dtype, 0, err);
}

corelane_status elementwise_plan_comparison(corelane_step *step, unsigned orders,
                                            corelane_error *err) {
    const corelane_view *a = step->inputs[0], *b = step->inputs[1];
    corelane_dtype common = elementwise_dtype(a, b);
    /* Signed and unsigned integers may have only a float in common, which would round them. */
    if (dtype_is_float(common) && !dtype_is_float(a->dtype) && !dtype_is_float(b->dtype))
        common = CORELANE_INT64;
    return plan_pair(step, STAGE_COMPARE, common, orders, err);
}
