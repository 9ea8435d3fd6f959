#include <math.h>

#include "kernels/picture/edit.h"

enum { P, BACKEND };

static const corelane_arg_info params[] = {
    [P] = CHANCE_PARAM("0.5", CORELANE_ARG_BARE),
    [BACKEND] = EDIT_BACKEND_PARAM,
    {NULL},
};

static corelane_status plan(corelane_step *step, corelane_error *err) {
    return edit_plan_by_chance(step, step->args[P], EDIT_SOLARIZE, -INFINITY, step->args[BACKEND],
                               err);
}

const corelane_operation op_random_invert = {
    .size = sizeof(corelane_operation),
    .name = "random_invert",
    .help = "Makes a picture its negative, at random.",
    .kind = CORELANE_OP_INTENSITY,
    .flags = CORELANE_OPERATION_RANDOM,
    .params = params,
    .state_bytes = sizeof(struct edit_state),
    .plan = plan,
};
