#include "kernels/spatial/blur.h"

enum { SIGMA, APPROX, BLEND_LABELS };

static const corelane_arg_info params[] = {
    [SIGMA] = {"sigma", CORELANE_ARG_NUMBERS, "1.0",
               "The standard deviation in elements: one, or one for each spatial axis. 0 leaves an "
               "axis as it is.",
               NULL, CORELANE_ARG_BARE | CORELANE_ARG_RANGE, 0, SIGMA_MAX},
    [APPROX] = APPROX_PARAM,
    [BLEND_LABELS] = BLUR_LABELS_PARAM,
    {NULL},
};

static corelane_status plan(corelane_step *step, corelane_error *err) {
    double sigmas[SPATIAL_MAX_AXES];
    TRY(blur_check_input(step->inputs[0], step->args[BLEND_LABELS]->flag, err));
    TRY(arg_per_axis(step->args[SIGMA], "sigma", step->inputs[0]->ndim - 1, sigmas, err));
    return blur_plan(step, sigmas, step->args[APPROX], err);
}

const corelane_operation op_gaussian_smooth = {
    .size = sizeof(corelane_operation),
    .name = "gaussian_smooth",
    .help = "Blurs each channel with a Gaussian that is cut at four deviations, giving float32. "
            "Beyond the edges lie zeros, as in MONAI.",
    .kind = CORELANE_OP_INTENSITY,
    .params = params,
    .plan = plan,
};
