#include "kernels/picture/augment.h"

static const corelane_arg_info params[] = {AUGMENT_PARAMS, {NULL}};

static corelane_status plan(corelane_step *step, corelane_error *err) {
    static const struct augment_limits limits = {0.99, {32, 32}, 135, 0.99, 6};
    struct edit edit =
        augment_draw(step, &limits, corelane_step_below(step, step->args[AUGMENT_BINS]->integer));
    return augment_plan(step, &edit, 1, err);
}

const corelane_operation op_trivial_augment_wide = {
    .size = sizeof(corelane_operation),
    .name = "trivial_augment_wide",
    .help = "Makes one random change to a picture, at a random magnitude. A label, points and "
            "boxes follow only its moves.",
    .kind = CORELANE_OP_SPATIAL,
    .flags = CORELANE_OPERATION_RANDOM | CORELANE_OPERATION_ONE_GRID | CORELANE_OPERATION_SURVEYS |
             CORELANE_OPERATION_NEVER_LAZY,
    .params = params,
    .state_bytes = sizeof(struct edit_state),
    .check = augment_check,
    .plan = plan,
};
