#include "kernels/layout/turns.h"

enum { SPATIAL_AXIS };

static const corelane_arg_info params[] = {
    [SPATIAL_AXIS] = {"spatial_axis", CORELANE_ARG_INTEGERS, "null",
                      "The spatial axes to reverse, from 0; -1 is the last. Default: all of them.",
                      NULL, CORELANE_ARG_BARE},
    {NULL},
};

static corelane_status plan(corelane_step *step, corelane_error *err) {
    return plan_flip(step, step->args[SPATIAL_AXIS], false, err);
}

const corelane_operation op_flip = {
    .size = sizeof(corelane_operation),
    .name = "flip",
    .help = "Reverses the order of the elements along spatial axes.",
    .kind = CORELANE_OP_SPATIAL,
    .params = params,
    .plan = plan,
};
