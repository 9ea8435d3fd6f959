#include "kernels/spatial/filtering.h"
#include "kernels/spatial/sampling.h"

enum { SIGMA_RANGE, PROB, CHANNEL_PROB };

static const corelane_arg_info params[] = {
    [SIGMA_RANGE] = {"sigma_range", CORELANE_ARG_NUMBERS, "[0.5, 1]",
                     "[low, high] for the deviation in elements, which is drawn for each axis.",
                     NULL, CORELANE_ARG_BARE | CORELANE_ARG_RANGE, 0, SIGMA_MAX},
    [PROB] = PROB_PARAM("The probability of applying the step."),
    [CHANNEL_PROB] = CHANNEL_PROB_PARAM,
    {NULL},
};

static corelane_status check(corelane_step *step, corelane_error *err) {
    return arg_check_range(step->args[SIGMA_RANGE], "sigma_range", false, err);
}

/* The kernel's length is the odd number nearest to 6 sigma + 0.5, as in batchgenerators. */
static void describe(corelane_step *step, struct axis_map *maps) {
    for (struct axis_map *map = maps; map < maps + step->inputs[0]->ndim - 1; map++) {
        double sigma = draw_in_range(step, step->args[SIGMA_RANGE]);
        map->blur_radius = (int64_t)(3 * sigma + 0.25);
        map->sigma = map->blur_radius > 0 ? sigma : 0;
        map->approx = APPROX_NORMALIZED;
        map->blur_edge = CORELANE_EDGE_REFLECT;
    }
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    return filtering_plan_channels(step, step->args[PROB], step->args[CHANNEL_PROB], describe, err);
}

const corelane_operation op_rand_gaussian_blur = {
    .size = sizeof(corelane_operation),
    .name = "rand_gaussian_blur",
    .help = "Blurs each channel by a Gaussian of its own, as nnU-Net does. Unlike "
            "rand_gaussian_smooth, it mirrors the edges and keeps a flat image as it is. The "
            "result is always float32.",
    .kind = CORELANE_OP_INTENSITY,
    .flags = CORELANE_OPERATION_RANDOM,
    .params = params,
    .check = check,
    .plan = plan,
};
