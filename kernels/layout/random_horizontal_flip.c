#include "kernels/layout/turns.h"

enum { P };

static const corelane_arg_info params[] = {
    [P] = {"p", CORELANE_ARG_NUMBER, "0.5", "The probability of mirroring.", NULL,
           CORELANE_ARG_BARE | PROBABILITY_RANGE},
    {NULL},
};

static corelane_status plan(corelane_step *step, corelane_error *err) {
    return plan_random_mirror(step, step->args[P], 1, err);
}

const corelane_operation op_random_horizontal_flip = {
    .size = sizeof(corelane_operation),
    .name = "random_horizontal_flip",
    .help = "Mirrors a picture from left to right, which reverses its last axis, at random.",
    .kind = CORELANE_OP_SPATIAL,
    .flags = CORELANE_OPERATION_RANDOM,
    .params = params,
    .plan = plan,
};
