#include "kernels/picture/edit.h"

enum { SHARPNESS_FACTOR, P, BACKEND };

static const corelane_arg_info params[] = {
    [SHARPNESS_FACTOR] = {"sharpness_factor", CORELANE_ARG_NUMBER, NULL,
                          "0 blurs, 1 changes nothing, and 2 sharpens.", NULL,
                          CORELANE_ARG_BARE | CORELANE_ARG_RANGE, 0, 1e6},
    [P] = CHANCE_PARAM("0.5", 0),
    [BACKEND] = EDIT_BACKEND_PARAM,
    {NULL},
};

static corelane_status plan(corelane_step *step, corelane_error *err) {
    return edit_plan_by_chance(step, step->args[P], EDIT_SHARPNESS,
                               step->args[SHARPNESS_FACTOR]->number, step->args[BACKEND], err);
}

const corelane_operation op_random_adjust_sharpness = {
    .size = sizeof(corelane_operation),
    .name = "random_adjust_sharpness",
    .help = "Sharpens or softens a picture, at random.",
    .kind = CORELANE_OP_INTENSITY,
    .flags = CORELANE_OPERATION_RANDOM,
    .params = params,
    .state_bytes = sizeof(struct edit_state),
    .plan = plan,
};
