#include "kernels/pointwise/arithmetic.h"

const corelane_port arithmetic_inputs[] = {
    {"a", "The left operand."}, {"b", "The right operand."}, {NULL}};
const corelane_port arithmetic_outputs[] = {{"result", "Has the broadcast shape."}, {NULL}};
const corelane_arg_info no_params[] = {{NULL}};

corelane_status require_floats(const corelane_view *view, const char *name, corelane_error *err) {
    if (dtype_is_float(view->dtype))
        return CORELANE_OK;
    return fail(err, CORELANE_INVALID, "%s is %s; use cast to make it float32 or float64 first",
                name, corelane_dtype_name(view->dtype));
}

/* PyTorch's rule, where dtype_common has NumPy's: any float beats any integer. 0 if no type holds
 * both. In corelane_dtype, widths rise within each category, and an unsigned type lies between its
 * signed twin and the next wider one. */
static corelane_dtype promoted_dtype(corelane_dtype a, corelane_dtype b) {
    corelane_dtype low = a < b ? a : b, high = a < b ? b : a;
    if (!dtype_is_unsigned(high) || dtype_is_unsigned(low) || low == CORELANE_BOOL)
        return high;
    return high == CORELANE_UINT64 ? 0 : high + 1;
}

static corelane_dtype combined_dtype(const corelane_view *a, const corelane_view *b) {
    if ((a->ndim == 0) == (b->ndim == 0))
        return promoted_dtype(a->dtype, b->dtype);
    corelane_dtype number = (a->ndim ? b : a)->dtype, tensor = (a->ndim ? a : b)->dtype;
    if (dtype_category(number) <= dtype_category(tensor))
        return tensor;
    return dtype_is_float(number) ? CORELANE_FLOAT32 : number;
}

corelane_status plan_arithmetic(corelane_step *step, enum stage_code code, corelane_error *err) {
    const corelane_view *a = step->inputs[0], *b = step->inputs[1];
    corelane_dtype dtype = combined_dtype(a, b);
    if (dtype_is_float(dtype) || code == STAGE_DIVIDE)
        dtype = float_result(dtype);
    if (dtype == 0 || (dtype == CORELANE_BOOL && code == STAGE_SUBTRACT))
        return fail(err, CORELANE_INVALID, "no type holds the result for %s and %s; cast one first",
                    corelane_dtype_name(a->dtype), corelane_dtype_name(b->dtype));
    corelane_stage stage = stage_make(code, a->dtype, dtype);
    stage.operand = b;
    return corelane_step_stage(step, &stage, err);
}
