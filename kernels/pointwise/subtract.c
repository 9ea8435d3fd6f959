#include "kernels/pointwise/arithmetic.h"

static corelane_status plan(corelane_call *call, corelane_error *err) {
    return plan_arithmetic(call, STAGE_SUBTRACT, err);
}

const corelane_op op_subtract = {
    .name = "subtract",
    .help = "Gives a - b; integers wrap." ARITHMETIC_HELP,
    .kind = CORELANE_OP_OPERANDS,
    .flags = CORELANE_OP_LAZY,
    .inputs = arithmetic_inputs,
    .outputs = arithmetic_outputs,
    .params = no_params,
    .plan = plan,
};
