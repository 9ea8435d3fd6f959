#include "kernels/layout/turns.h"

enum { K, SPATIAL_AXES };

static const corelane_arg_info params[] = {
    [K] = {"k", CORELANE_ARG_INTEGER, "1", "The number of quarter turns; negative turns back.",
           NULL, CORELANE_ARG_BARE},
    [SPATIAL_AXES] = {"spatial_axes", CORELANE_ARG_INTEGERS, "[0, 1]",
                      "The plane of the turn, which goes from the first axis towards the second."},
    {NULL},
};

static corelane_status plan(corelane_step *step, corelane_error *err) {
    return plan_turns(step, step->args[SPATIAL_AXES], step->args[K]->integer, err);
}

const corelane_operation op_rotate90 = {
    .size = sizeof(corelane_operation),
    .name = "rotate90",
    .help = "Rotates by quarter turns in the plane of two spatial axes.",
    .kind = CORELANE_OP_SPATIAL,
    .params = params,
    .plan = plan,
};
