#include "kernels/array/join.h"

static corelane_status plan(corelane_step *step, corelane_error *err) {
    return join_plan(step, false, err);
}

const corelane_operation op_concatenate = {
    .size = sizeof(corelane_operation),
    .name = "concatenate",
    .help = "Joins arrays along an axis that they have. The result has the first one's "
            "affine." JOIN_HELP,
    .kind = CORELANE_OP_OPERANDS,
    .flags = CORELANE_OPERATION_MANY_INPUTS,
    .inputs = join_inputs,
    .outputs = join_outputs,
    .params = join_params,
    .plan = plan,
};
