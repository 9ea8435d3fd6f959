#include "kernels/pointwise/arithmetic.h"

enum { WIDEN };

static const corelane_arg_info params[] = {
    [WIDEN] = {"widen", CORELANE_ARG_BOOL, "false", "Take integers as float32, rather than fail."},
    {NULL},
};

static corelane_status plan(corelane_step *step, corelane_error *err) {
    if (!step->args[WIDEN]->flag)
        TRY(require_floats(step->inputs[0], "the input", err));
    return stage_plan(step, STAGE_SIGMOID, float_result(step->inputs[0]->dtype), NULL, 0, err);
}

const corelane_operation op_sigmoid = {
    .size = sizeof(corelane_operation),
    .name = "sigmoid",
    .help = "Gives 1 / (1 + exp(-x)) in float32 or float64, within 4 ulp wherever that is a normal "
            "number.",
    .kind = CORELANE_OP_INTENSITY,
    .params = params,
    .plan = plan,
};
