#include "kernels/array/reduction.h"

static corelane_status plan(corelane_step *step, corelane_error *err) {
    return reduction_plan(step, REDUCE_MEAN, err);
}

const corelane_operation op_mean = {
    .size = sizeof(corelane_operation),
    .name = "mean",
    .help = "Gives the mean, which is NaN over no values. Integers give float64.",
    .kind = CORELANE_OP_OPERANDS,
    .inputs = reduction_inputs,
    .outputs = reduction_outputs,
    .params = reduction_params,
    .plan = plan,
};
