#include "kernels/array/reduction.h"

static corelane_status plan(corelane_step *step, corelane_error *err) {
    return reduction_plan(step, REDUCE_STD, err);
}

const corelane_operation op_std = {
    .size = sizeof(corelane_operation),
    .name = "std",
    .help = "Gives the standard deviation about the mean. Integers give float64.",
    .kind = CORELANE_OP_OPERANDS,
    .inputs = reduction_inputs,
    .outputs = reduction_outputs,
    .params = spread_params,
    .plan = plan,
};
