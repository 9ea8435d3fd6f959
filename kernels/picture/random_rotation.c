#include "kernels/picture/edit.h"

enum { DEGREES, INTERPOLATION, EXPAND, CENTER, FILL, BACKEND };

static const corelane_arg_info params[] = {
    [DEGREES] = {"degrees", CORELANE_ARG_NUMBERS, NULL,
                 "[low, high] for the angle, anticlockwise, or x for [-x, x].", NULL,
                 CORELANE_ARG_BARE},
    [INTERPOLATION] = TILT_INTERPOLATION_PARAM,
    [EXPAND] = {"expand", CORELANE_ARG_BOOL, "false",
                "Makes the output large enough for all of the picture."},
    [CENTER] = CENTER_PARAM,
    [FILL] = FILL_PARAM,
    [BACKEND] = EDIT_BACKEND_PARAM,
    {NULL},
};

static corelane_status check(corelane_step *step, corelane_error *err) {
    const corelane_arg *const *args = step->args;
    if (args[CENTER]->is_set && args[CENTER]->count != 2)
        return fail(err, CORELANE_INVALID, "center has %zu values, not 2", args[CENTER]->count);
    return args[DEGREES]->count == 1 ? CORELANE_OK
                                     : picture_check_range(args[DEGREES], "degrees", err);
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const corelane_arg *const *args = step->args;
    struct tilt tilt = {-picture_draw_angle(step, args[DEGREES]->numbers, args[DEGREES]->count),
                        .scale = 1, .center = args[CENTER]->is_set ? args[CENTER]->numbers : NULL,
                        .expands = args[EXPAND]->flag};
    return edits_plan(step, &(struct edit){EDIT_TILT, .tilt = tilt}, 1,
                      (struct edit_style){args[BACKEND], args[INTERPOLATION], args[FILL]}, err);
}

const corelane_operation op_random_rotation = {
    .size = sizeof(corelane_operation),
    .name = "random_rotation",
    .help = "Turns a picture by a random angle, and keeps its type.",
    .kind = CORELANE_OP_SPATIAL,
    .flags = CORELANE_OPERATION_RANDOM | CORELANE_OPERATION_ONE_GRID,
    .params = params,
    .state_bytes = sizeof(struct edit_state),
    .check = check,
    .plan = plan,
};
