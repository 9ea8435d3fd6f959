#include "kernels/array/elementwise.h"

static corelane_status plan(corelane_step *step, corelane_error *err) {
    return elementwise_plan_function(step, STAGE_SQRT, err);
}

const corelane_operation op_sqrt = {
    .size = sizeof(corelane_operation),
    .name = "sqrt",
    .help = "Gives the square root, or NaN below 0." FLOAT_HELP,
    .kind = CORELANE_OP_INTENSITY,
    .params = no_params,
    .plan = plan,
};
