#include "kernels/layout/axes.h"

enum { SPATIAL_AXIS };

static const corelane_arg_info params[] = {
    [SPATIAL_AXIS] = {"spatial_axis", CORELANE_ARG_INTEGERS, "null",
                      "The spatial axes to reverse, from 0; -1 is the last. Default: all of them.",
                      NULL, CORELANE_ARG_BARE},
    {NULL},
};

static corelane_status plan(corelane_call *call, corelane_error *err) {
    return plan_flip(call, call->args[SPATIAL_AXIS], false, err);
}

const corelane_op op_flip = {
    .name = "flip",
    .help = "Reverses the order of the elements along spatial axes.",
    .kind = CORELANE_OP_SPATIAL,
    .flags = CORELANE_OP_LAZY,
    .params = params,
    .plan = plan,
};
