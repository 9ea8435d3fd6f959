#include "kernels/array/reduction.h"

static corelane_status plan(corelane_step *step, corelane_error *err) {
    return reduction_plan(step, REDUCE_ARGMIN, err);
}

const corelane_operation op_argmin = {
    .size = sizeof(corelane_operation),
    .name = "argmin",
    .help = "Gives the place of the first NaN, or else of the first least value, as int64. Over "
            "several axes it counts in C order.",
    .kind = CORELANE_OP_OPERANDS,
    .inputs = reduction_inputs,
    .outputs = reduction_outputs,
    .params = reduction_params,
    .plan = plan,
};
