#include <math.h>

#include "kernels/picture/edit.h"

enum { DEGREES, TRANSLATE, SCALE, SHEAR, INTERPOLATION, FILL, CENTER, BACKEND };

static const corelane_arg_info params[] = {
    [DEGREES] = {"degrees", CORELANE_ARG_NUMBERS, NULL,
                 "[low, high] for the angle, clockwise, or x for [-x, x].", NULL,
                 CORELANE_ARG_BARE},
    [TRANSLATE] = {"translate", CORELANE_ARG_NUMBERS, "null",
                   "The greatest shift, as shares of the width and of the height.", NULL,
                   CORELANE_ARG_RANGE, 0, 1},
    [SCALE] = {"scale", CORELANE_ARG_NUMBERS, "null", "[low, high] for the factor.", NULL,
               CORELANE_ARG_POSITIVE},
    [SHEAR] =
        {"shear", CORELANE_ARG_NUMBERS, "null",
         "In degrees: [low, high] or x along the width, and perhaps another two along the height."},
    [INTERPOLATION] = TILT_INTERPOLATION_PARAM,
    [FILL] = FILL_PARAM,
    [CENTER] = CENTER_PARAM,
    [BACKEND] = EDIT_BACKEND_PARAM,
    {NULL},
};

static corelane_status check(corelane_step *step, corelane_error *err) {
    const corelane_arg *const *args = step->args;
    size_t shears = args[SHEAR]->count;
    TRY(picture_check_range(args[SCALE], "scale", err));
    if (args[TRANSLATE]->is_set && args[TRANSLATE]->count != 2)
        return fail(err, CORELANE_INVALID, "translate has %zu values, not 2",
                    args[TRANSLATE]->count);
    if (args[SHEAR]->is_set && shears != 1 && shears != 2 && shears != 4)
        return fail(err, CORELANE_INVALID, "shear has %zu values, not 1, 2 or 4", shears);
    if (args[CENTER]->is_set && args[CENTER]->count != 2)
        return fail(err, CORELANE_INVALID, "center has %zu values, not 2", args[CENTER]->count);
    return args[DEGREES]->count == 1 ? CORELANE_OK
                                     : picture_check_range(args[DEGREES], "degrees", err);
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const corelane_arg *const *args = step->args;
    TRY(picture_check_input(step, err));
    struct tilt tilt = {picture_draw_angle(step, args[DEGREES]->numbers, args[DEGREES]->count),
                        .scale = 1, .center = args[CENTER]->is_set ? args[CENTER]->numbers : NULL};
    for (int i = 0; args[TRANSLATE]->is_set && i < 2; i++) {
        double reach = args[TRANSLATE]->numbers[i] * (double)step->inputs[0]->shape[2 - i];
        tilt.translate[i] = rint(draw_between(step, -reach, reach));
    }
    if (args[SCALE]->is_set)
        tilt.scale = (float)draw_between(step, args[SCALE]->numbers[0], args[SCALE]->numbers[1]);
    for (size_t i = 0; args[SHEAR]->is_set && 2 * i < args[SHEAR]->count; i++)
        tilt.shear[i] = picture_draw_angle(step, args[SHEAR]->numbers + 2 * i, args[SHEAR]->count);
    return edits_plan(step, &(struct edit){EDIT_TILT, .tilt = tilt}, 1,
                      (struct edit_style){args[BACKEND], args[INTERPOLATION], args[FILL]}, err);
}

const corelane_operation op_random_affine = {
    .size = sizeof(corelane_operation),
    .name = "random_affine",
    .help = "Turns, shifts, scales and shears a picture at random, and keeps its type and size.",
    .kind = CORELANE_OP_SPATIAL,
    .flags = CORELANE_OPERATION_RANDOM | CORELANE_OPERATION_ONE_GRID,
    .params = params,
    .state_bytes = sizeof(struct edit_state),
    .check = check,
    .plan = plan,
};
