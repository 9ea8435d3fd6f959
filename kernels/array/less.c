#include "kernels/array/elementwise.h"

static corelane_status plan(corelane_step *step, corelane_error *err) {
    return elementwise_plan_comparison(step, ORDER_LESS, err);
}

const corelane_operation op_less = {
    .size = sizeof(corelane_operation),
    .name = "less",
    .help = "Gives true where a is less than b." COMPARISON_HELP,
    .kind = CORELANE_OP_OPERANDS,
    .inputs = arithmetic_inputs,
    .outputs = arithmetic_outputs,
    .params = no_params,
    .plan = plan,
};
