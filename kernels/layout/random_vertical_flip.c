#include "kernels/layout/turns.h"

enum { P };

static const corelane_arg_info params[] = {
    [P] = {"p", CORELANE_ARG_NUMBER, "0.5", "The probability of mirroring.", NULL,
           CORELANE_ARG_BARE | PROBABILITY_RANGE},
    {NULL},
};

static corelane_status plan(corelane_step *step, corelane_error *err) {
    return plan_random_mirror(step, step->args[P], 2, err);
}

const corelane_operation op_random_vertical_flip = {
    .size = sizeof(corelane_operation),
    .name = "random_vertical_flip",
    .help =
        "Mirrors a picture from top to bottom, which reverses its last axis but one, at random.",
    .kind = CORELANE_OP_SPATIAL,
    .flags = CORELANE_OPERATION_RANDOM,
    .params = params,
    .plan = plan,
};
