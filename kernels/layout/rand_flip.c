#include "kernels/layout/turns.h"

enum { PROB, SPATIAL_AXIS };

static const corelane_arg_info params[] = {
    [PROB] = {"prob", CORELANE_ARG_NUMBER, "0.1", "The probability of flipping.", NULL,
              CORELANE_ARG_BARE | PROBABILITY_RANGE},
    [SPATIAL_AXIS] = {"spatial_axis", CORELANE_ARG_INTEGERS, "null",
                      "The spatial axes to reverse together, from 0. Default: all of them."},
    {NULL},
};

static corelane_status plan(corelane_step *step, corelane_error *err) {
    bool is_skipped = draw_skip(step, step->args[PROB]);
    return plan_flip(step, step->args[SPATIAL_AXIS], is_skipped, err);
}

const corelane_operation op_rand_flip = {
    .size = sizeof(corelane_operation),
    .name = "rand_flip",
    .help = "Reverses spatial axes at random. Use one step for each axis that should have its own "
            "draw.",
    .kind = CORELANE_OP_SPATIAL,
    .flags = CORELANE_OPERATION_RANDOM,
    .params = params,
    .plan = plan,
};
