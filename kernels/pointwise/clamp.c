#include <math.h>

#include "kernels/pointwise/arithmetic.h"

enum { MIN, MAX };

static const corelane_arg_info params[] = {
    [MIN] = {"min", CORELANE_ARG_NUMBER, "null", "The lower bound."},
    [MAX] = {"max", CORELANE_ARG_NUMBER, "null", "The upper bound. It wins if it is below min."},
    {NULL},
};

static corelane_status check(corelane_step *step, corelane_error *err) {
    if (!step->args[MIN]->is_set && !step->args[MAX]->is_set)
        return fail(err, CORELANE_INVALID, "give min, max or both");
    return CORELANE_OK;
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const double bounds[] = {arg_number_or(step->args[MIN], -INFINITY),
                             arg_number_or(step->args[MAX], INFINITY)};
    corelane_dtype dtype = step->inputs[0]->dtype;
    if (dtype_is_float(dtype) || bounds[0] != floor(bounds[0]) || bounds[1] != floor(bounds[1]))
        dtype = float_result(dtype);
    else if (dtype == CORELANE_BOOL)
        dtype = CORELANE_INT64;
    return stage_plan(step, STAGE_CLAMP, dtype, bounds, COUNT_OF(bounds), err);
}

const corelane_operation op_clamp = {
    .size = sizeof(corelane_operation),
    .name = "clamp",
    .help = "Holds values to a range; NaN stays NaN. Integers keep their type if the bounds are "
            "whole, and else become float32.",
    .kind = CORELANE_OP_INTENSITY,
    .params = params,
    .check = check,
    .plan = plan,
};
