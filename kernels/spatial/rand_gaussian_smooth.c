#include "kernels/spatial/blur.h"
#include "kernels/spatial/sampling.h"

enum { SIGMA_X, SIGMA_Y, SIGMA_Z, PROB, APPROX, BLEND_LABELS };

#define SIGMA_PARAM(name, which)                                                                   \
    {                                                                                              \
        name, CORELANE_ARG_NUMBERS, "[0.25, 1.5]",                                                 \
            "The bounds of the deviation along the " which " spatial axis.", NULL,                 \
            CORELANE_ARG_RANGE, 0, SIGMA_MAX                                                       \
    }

static const corelane_arg_info params[] = {
    [SIGMA_X] = SIGMA_PARAM("sigma_x", "first"),
    [SIGMA_Y] = SIGMA_PARAM("sigma_y", "second"),
    [SIGMA_Z] = SIGMA_PARAM("sigma_z", "third"),
    [PROB] = PROB_PARAM("The probability of blurring."),
    [APPROX] = APPROX_PARAM,
    [BLEND_LABELS] = BLUR_LABELS_PARAM,
    {NULL},
};

static corelane_status check(corelane_step *step, corelane_error *err) {
    for (int i = SIGMA_X; i <= SIGMA_Z; i++)
        TRY(arg_check_range(step->args[i], params[i].name, false, err));
    return CORELANE_OK;
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    TRY(blur_check_input(step->inputs[0], step->args[BLEND_LABELS]->flag, err));
    if (draw_skip(step, step->args[PROB]))
        return blur_plan_skipped(step, err);
    double sigmas[SPATIAL_MAX_AXES];
    for (int i = 0; i < SPATIAL_MAX_AXES; i++)
        sigmas[i] = draw_in_range(step, step->args[SIGMA_X + i]);
    return blur_plan(step, sigmas, step->args[APPROX], err);
}

const corelane_operation op_rand_gaussian_smooth = {
    .size = sizeof(corelane_operation),
    .name = "rand_gaussian_smooth",
    .help = "Blurs as gaussian_smooth does, with a random deviation for each axis. The output is "
            "float32 whether or not it blurs.",
    .kind = CORELANE_OP_INTENSITY,
    .flags = CORELANE_OPERATION_RANDOM,
    .params = params,
    .check = check,
    .plan = plan,
};
