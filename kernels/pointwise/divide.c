#include "kernels/pointwise/arithmetic.h"

static corelane_status plan(corelane_call *call, corelane_error *err) {
    return plan_arithmetic(call, STAGE_DIVIDE, err);
}

const corelane_op op_divide = {
    .name = "divide",
    .help = "Gives a / b; integers give float32." ARITHMETIC_HELP,
    .kind = CORELANE_OP_OPERANDS,
    .flags = CORELANE_OP_LAZY,
    .inputs = arithmetic_inputs,
    .outputs = arithmetic_outputs,
    .params = no_params,
    .plan = plan,
};
