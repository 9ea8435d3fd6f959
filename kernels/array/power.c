#include "kernels/array/elementwise.h"

static corelane_status plan(corelane_step *step, corelane_error *err) {
    return elementwise_plan_operands(step, STAGE_POWER, err);
}

const corelane_operation op_power = {
    .size = sizeof(corelane_operation),
    .name = "power",
    .help = "Gives a to the power of b. Integers wrap, and a negative whole exponent gives the "
            "whole part of the result." OPERANDS_HELP,
    .kind = CORELANE_OP_OPERANDS,
    .inputs = arithmetic_inputs,
    .outputs = arithmetic_outputs,
    .params = no_params,
    .plan = plan,
};
