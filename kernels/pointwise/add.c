#include "kernels/pointwise/arithmetic.h"

static corelane_status plan(corelane_step *step, corelane_error *err) {
    return plan_arithmetic(step, STAGE_ADD, err);
}

const corelane_operation op_add = {
    .size = sizeof(corelane_operation),
    .name = "add",
    .help = "Gives a + b; integers wrap." ARITHMETIC_HELP,
    .kind = CORELANE_OP_OPERANDS,
    .inputs = arithmetic_inputs,
    .outputs = arithmetic_outputs,
    .params = no_params,
    .plan = plan,
};
