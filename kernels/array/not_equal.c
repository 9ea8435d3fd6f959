#include "kernels/array/elementwise.h"

static corelane_status plan(corelane_step *step, corelane_error *err) {
    return elementwise_plan_comparison(step, ORDER_LESS | ORDER_GREATER | ORDER_NONE, err);
}

const corelane_operation op_not_equal = {
    .size = sizeof(corelane_operation),
    .name = "not_equal",
    .help = "Gives true where a differs from b." COMPARISON_HELP,
    .kind = CORELANE_OP_OPERANDS,
    .inputs = arithmetic_inputs,
    .outputs = arithmetic_outputs,
    .params = no_params,
    .plan = plan,
};
