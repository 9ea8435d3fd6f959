#include "kernels/picture/edit.h"

enum { P, BACKEND };

static const corelane_arg_info params[] = {
    [P] = CHANCE_PARAM("0.1", CORELANE_ARG_BARE),
    [BACKEND] = EDIT_BACKEND_PARAM,
    {NULL},
};

static corelane_status plan(corelane_step *step, corelane_error *err) {
    return edit_plan_by_chance(step, step->args[P], EDIT_GRAY,
                               step->inputs[0]->shape[0] > 1 ? 3 : 1, step->args[BACKEND], err);
}

const corelane_operation op_random_grayscale = {
    .size = sizeof(corelane_operation),
    .name = "random_grayscale",
    .help = "Makes a picture grey at random, and keeps its number of channels.",
    .kind = CORELANE_OP_INTENSITY,
    .flags = CORELANE_OPERATION_RANDOM,
    .params = params,
    .state_bytes = sizeof(struct edit_state),
    .plan = plan,
};
