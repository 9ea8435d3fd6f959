#include "kernels/layout/axes.h"

enum { K, SPATIAL_AXES };

static const corelane_arg_info params[] = {
    [K] = {"k", CORELANE_ARG_INTEGER, "1", "The number of quarter turns; negative turns back.",
           NULL, CORELANE_ARG_BARE},
    [SPATIAL_AXES] = {"spatial_axes", CORELANE_ARG_INTEGERS, "[0, 1]",
                      "The plane of the turn, which goes from the first axis towards the second."},
    {NULL},
};

static corelane_status plan(corelane_call *call, corelane_error *err) {
    return plan_turns(call, call->args[SPATIAL_AXES], call->args[K]->integer, err);
}

const corelane_op op_rotate90 = {
    .name = "rotate90",
    .help = "Rotates by quarter turns in the plane of two spatial axes.",
    .kind = CORELANE_OP_SPATIAL,
    .flags = CORELANE_OP_LAZY,
    .params = params,
    .plan = plan,
};
