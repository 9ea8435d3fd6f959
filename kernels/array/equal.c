#include "kernels/array/elementwise.h"

static corelane_status plan(corelane_step *step, corelane_error *err) {
    return elementwise_plan_comparison(step, ORDER_EQUAL, err);
}

const corelane_operation op_equal = {
    .size = sizeof(corelane_operation),
    .name = "equal",
    .help = "Gives true where a equals b." COMPARISON_HELP,
    .kind = CORELANE_OP_OPERANDS,
    .inputs = arithmetic_inputs,
    .outputs = arithmetic_outputs,
    .params = no_params,
    .plan = plan,
};
