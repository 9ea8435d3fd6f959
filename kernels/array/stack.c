#include "kernels/array/join.h"

static corelane_status plan(corelane_step *step, corelane_error *err) {
    return join_plan(step, true, err);
}

const corelane_operation op_stack = {
    .size = sizeof(corelane_operation),
    .name = "stack",
    .help = "Joins arrays of one shape along a new axis." JOIN_HELP,
    .kind = CORELANE_OP_OPERANDS,
    .flags = CORELANE_OPERATION_MANY_INPUTS,
    .inputs = join_inputs,
    .outputs = join_outputs,
    .params = join_params,
    .plan = plan,
};
