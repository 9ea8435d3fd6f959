#include <math.h>

#include "kernels/picture/edit.h"

enum { BRIGHTNESS, CONTRAST, SATURATION, HUE, BACKEND };
enum { JITTERS = BACKEND };

#define FACTOR_PARAM(name)                                                                         \
    {                                                                                              \
        name, CORELANE_ARG_NUMBERS, "null",                                                        \
            "[low, high] for the factor, or x for [1 - x, 1 + x].", NULL, CORELANE_ARG_RANGE, 0,   \
            1e6                                                                                    \
    }

static const corelane_arg_info params[] = {
    [BRIGHTNESS] = FACTOR_PARAM("brightness"),
    [CONTRAST] = FACTOR_PARAM("contrast"),
    [SATURATION] = FACTOR_PARAM("saturation"),
    [HUE] = {"hue", CORELANE_ARG_NUMBERS, "null",
             "[low, high] for the turn, as a share of the circle, or x for [-x, x].", NULL,
             CORELANE_ARG_RANGE, -0.5, 0.5},
    [BACKEND] = EDIT_BACKEND_PARAM,
    {NULL},
};

static corelane_status check(corelane_step *step, corelane_error *err) {
    for (int i = 0; i < JITTERS; i++)
        if (step->args[i]->count != 1)
            TRY(picture_check_range(step->args[i], params[i].name, err));
    return CORELANE_OK;
}

static struct edit draw_jitter(corelane_step *step, int which) {
    static const enum edit_kind kinds[] = {EDIT_BRIGHTNESS, EDIT_CONTRAST, EDIT_SATURATION,
                                           EDIT_HUE};
    const corelane_arg *arg = step->args[which];
    double none = which == HUE ? 0 : 1, low = none, high = none;
    if (arg->is_set && arg->count == 1) {
        low = which == HUE ? -arg->number : fmax(1 - arg->number, 0);
        high = none + arg->number;
    } else if (arg->is_set) {
        low = arg->numbers[0];
        high = arg->numbers[1];
    }
    /* torchvision draws a float32. */
    float amount = (float)draw_between(step, low, high);
    return (struct edit){low == none && high == none ? EDIT_NONE : kinds[which], amount};
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    struct edit edits[JITTERS] = {0};
    for (int i = 0; i < JITTERS; i++) {
        int64_t place = corelane_step_below(step, i + 1);
        edits[i] = edits[place];
        edits[place] = draw_jitter(step, i);
    }
    return edits_plan(step, edits, JITTERS, (struct edit_style){step->args[BACKEND]}, err);
}

const corelane_operation op_color_jitter = {
    .size = sizeof(corelane_operation),
    .name = "color_jitter",
    .help = "Changes a picture's brightness, contrast, saturation and hue, in a random order.",
    .kind = CORELANE_OP_INTENSITY,
    .flags = CORELANE_OPERATION_RANDOM | CORELANE_OPERATION_SURVEYS,
    .params = params,
    .state_bytes = sizeof(struct edit_state),
    .check = check,
    .plan = plan,
};
