#include "kernels/array/elementwise.h"

static corelane_status plan(corelane_step *step, corelane_error *err) {
    return elementwise_plan_function(step, STAGE_LOG, err);
}

const corelane_operation op_log = {
    .size = sizeof(corelane_operation),
    .name = "log",
    .help = "Gives the natural logarithm within 4 ulp: -inf for 0, and NaN below that." FLOAT_HELP,
    .kind = CORELANE_OP_INTENSITY,
    .params = no_params,
    .plan = plan,
};
