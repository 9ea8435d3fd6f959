#include "kernels/pointwise/arithmetic.h"

enum { WIDEN };

static const corelane_arg_info params[] = {
    [WIDEN] = {"widen", CORELANE_ARG_BOOL, "false", "Take integers as float32, rather than fail."},
    {NULL},
};

static corelane_status plan(corelane_call *call, corelane_error *err) {
    if (!call->args[WIDEN]->flag)
        TRY(require_floats(call->inputs[0], "the input", err));
    return stage_add(call, STAGE_SIGMOID, float_result(call->inputs[0]->dtype), NULL, 0, err);
}

const corelane_op op_sigmoid = {
    .name = "sigmoid",
    .help = "Gives 1 / (1 + exp(-x)) in float32 or float64, within 4 ulp wherever that is a normal "
            "number.",
    .kind = CORELANE_OP_INTENSITY,
    .flags = CORELANE_OP_LAZY,
    .params = params,
    .plan = plan,
};
