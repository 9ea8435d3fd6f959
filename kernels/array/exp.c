#include "kernels/array/elementwise.h"

static corelane_status plan(corelane_step *step, corelane_error *err) {
    return elementwise_plan_function(step, STAGE_EXP, err);
}

const corelane_operation op_exp = {
    .size = sizeof(corelane_operation),
    .name = "exp",
    .help = "Gives e to the power of each value, within 4 ulp." FLOAT_HELP,
    .kind = CORELANE_OP_INTENSITY,
    .params = no_params,
    .plan = plan,
};
