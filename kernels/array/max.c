#include "kernels/array/reduction.h"

static corelane_status plan(corelane_step *step, corelane_error *err) {
    return reduction_plan(step, REDUCE_MAX, err);
}

const corelane_operation op_max = {
    .size = sizeof(corelane_operation),
    .name = "max",
    .help = "Gives the greatest value, or NaN if there is one.",
    .kind = CORELANE_OP_OPERANDS,
    .inputs = reduction_inputs,
    .outputs = reduction_outputs,
    .params = reduction_params,
    .plan = plan,
};
