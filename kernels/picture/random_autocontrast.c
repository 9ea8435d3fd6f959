#include "kernels/picture/edit.h"

enum { P, BACKEND };

static const corelane_arg_info params[] = {
    [P] = CHANCE_PARAM("0.5", CORELANE_ARG_BARE),
    [BACKEND] = EDIT_BACKEND_PARAM,
    {NULL},
};

static corelane_status plan(corelane_step *step, corelane_error *err) {
    return edit_plan_by_chance(step, step->args[P], EDIT_AUTOCONTRAST, 0, step->args[BACKEND], err);
}

const corelane_operation op_random_autocontrast = {
    .size = sizeof(corelane_operation),
    .name = "random_autocontrast",
    .help = "Stretches each of a picture's channels from black to white, at random.",
    .kind = CORELANE_OP_INTENSITY,
    .flags = CORELANE_OPERATION_RANDOM | CORELANE_OPERATION_SURVEYS,
    .params = params,
    .state_bytes = sizeof(struct edit_state),
    .plan = plan,
};
