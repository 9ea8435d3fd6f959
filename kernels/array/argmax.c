#include "kernels/array/reduction.h"

static corelane_status plan(corelane_step *step, corelane_error *err) {
    return reduction_plan(step, REDUCE_ARGMAX, err);
}

const corelane_operation op_argmax = {
    .size = sizeof(corelane_operation),
    .name = "argmax",
    .help = "Gives the place of the first NaN, or else of the first greatest value, as int64. Over "
            "several axes it counts in C order.",
    .kind = CORELANE_OP_OPERANDS,
    .inputs = reduction_inputs,
    .outputs = reduction_outputs,
    .params = reduction_params,
    .plan = plan,
};
