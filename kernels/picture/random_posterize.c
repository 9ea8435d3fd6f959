#include "kernels/picture/edit.h"

enum { BITS, P, BACKEND };

static const corelane_arg_info params[] = {
    [BITS] = {"bits", CORELANE_ARG_INTEGER, NULL, "How many to keep.", NULL,
              CORELANE_ARG_BARE | CORELANE_ARG_RANGE, 0, 8},
    [P] = CHANCE_PARAM("0.5", 0),
    [BACKEND] = EDIT_BACKEND_PARAM,
    {NULL},
};

static corelane_status plan(corelane_step *step, corelane_error *err) {
    return edit_plan_by_chance(step, step->args[P], EDIT_POSTERIZE,
                               (double)step->args[BITS]->integer, step->args[BACKEND], err);
}

const corelane_operation op_random_posterize = {
    .size = sizeof(corelane_operation),
    .name = "random_posterize",
    .help = "Keeps only the high bits of a picture's values, at random.",
    .kind = CORELANE_OP_INTENSITY,
    .flags = CORELANE_OPERATION_RANDOM,
    .params = params,
    .state_bytes = sizeof(struct edit_state),
    .plan = plan,
};
