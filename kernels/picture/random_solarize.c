#include "kernels/picture/edit.h"

enum { THRESHOLD, P, BACKEND };

static const corelane_arg_info params[] = {
    [THRESHOLD] = {"threshold", CORELANE_ARG_NUMBER, NULL, "The least value that is changed.", NULL,
                   CORELANE_ARG_BARE},
    [P] = CHANCE_PARAM("0.5", 0),
    [BACKEND] = EDIT_BACKEND_PARAM,
    {NULL},
};

static corelane_status plan(corelane_step *step, corelane_error *err) {
    return edit_plan_by_chance(step, step->args[P], EDIT_SOLARIZE, step->args[THRESHOLD]->number,
                               step->args[BACKEND], err);
}

const corelane_operation op_random_solarize = {
    .size = sizeof(corelane_operation),
    .name = "random_solarize",
    .help = "Makes a picture's bright values their negatives, at random.",
    .kind = CORELANE_OP_INTENSITY,
    .flags = CORELANE_OPERATION_RANDOM,
    .params = params,
    .state_bytes = sizeof(struct edit_state),
    .plan = plan,
};
