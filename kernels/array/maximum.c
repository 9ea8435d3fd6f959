#include "kernels/array/elementwise.h"

static corelane_status plan(corelane_step *step, corelane_error *err) {
    return elementwise_plan_operands(step, STAGE_MAXIMUM, err);
}

const corelane_operation op_maximum = {
    .size = sizeof(corelane_operation),
    .name = "maximum",
    .help = "Gives the greater of a and b, or NaN if either is. A number beyond the range of an "
            "integer type counts as the end of that range." OPERANDS_HELP,
    .kind = CORELANE_OP_OPERANDS,
    .inputs = arithmetic_inputs,
    .outputs = arithmetic_outputs,
    .params = no_params,
    .plan = plan,
};
