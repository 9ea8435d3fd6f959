#include "kernels/spatial/blur.h"
#include "kernels/spatial/sampling.h"

enum { SIGMA1_X, SIGMA2_X = SIGMA1_X + 3, ALPHA = SIGMA2_X + 3, PROB, APPROX, BLEND_LABELS };

// clang-format off
#define SIGMA_PARAM(name, fallback, help)                                                          \
    {name, CORELANE_ARG_NUMBERS, fallback, help, NULL, CORELANE_ARG_RANGE, 0, SIGMA_MAX}
// clang-format on

static const corelane_arg_info params[] = {
    [SIGMA1_X] = SIGMA_PARAM("sigma1_x", "[0.5, 1.0]",
                             "The bounds of the first blur's deviation along the first axis."),
    SIGMA_PARAM("sigma1_y", "[0.5, 1.0]", "Along the second axis."),
    SIGMA_PARAM("sigma1_z", "[0.5, 1.0]", "Along the third axis."),
    [SIGMA2_X] = SIGMA_PARAM("sigma2_x", "0.5",
                             "The same for the second blur. If it is one number, the other bound "
                             "is the first blur's deviation."),
    SIGMA_PARAM("sigma2_y", "0.5", "Along the second axis."),
    SIGMA_PARAM("sigma2_z", "0.5", "Along the third axis."),
    [ALPHA] = {"alpha", CORELANE_ARG_NUMBERS, "[10, 30]", "The bounds of the difference's weight."},
    [PROB] = PROB_PARAM("The probability of sharpening."),
    [APPROX] = APPROX_PARAM,
    [BLEND_LABELS] = BLUR_LABELS_PARAM,
    {NULL},
};

static corelane_status check(corelane_step *step, corelane_error *err) {
    for (int i = SIGMA1_X; i <= ALPHA; i++)
        TRY(arg_check_range(step->args[i], params[i].name, i >= SIGMA2_X && i < ALPHA, err));
    return CORELANE_OK;
}

static double draw_within(corelane_step *step, const corelane_arg *bounds, double other_bound) {
    return draw_between(step, bounds->number,
                        bounds->count == 2 ? bounds->numbers[1] : other_bound);
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    TRY(blur_check_input(step->inputs[0], step->args[BLEND_LABELS]->flag, err));
    if (draw_skip(step, step->args[PROB]))
        return blur_plan_skipped(step, err);
    struct sharpening sharpening = {.alpha = draw_within(step, step->args[ALPHA], 0)};
    for (int i = 0; i < SPATIAL_MAX_AXES; i++) {
        sharpening.sigmas[0][i] = draw_within(step, step->args[SIGMA1_X + i], 0);
        sharpening.sigmas[1][i] =
            draw_within(step, step->args[SIGMA2_X + i], sharpening.sigmas[0][i]);
    }
    return blur_plan_sharpening(step, &sharpening, step->args[APPROX], err);
}

const corelane_operation op_rand_gaussian_sharpen = {
    .size = sizeof(corelane_operation),
    .name = "rand_gaussian_sharpen",
    .help = "Sharpens as gaussian_sharpen does, with random deviations and a random weight. The "
            "output is float32 whether or not it sharpens.",
    .kind = CORELANE_OP_INTENSITY,
    .flags = CORELANE_OPERATION_RANDOM,
    .params = params,
    .check = check,
    .plan = plan,
};
