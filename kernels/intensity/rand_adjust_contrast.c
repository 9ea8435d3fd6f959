#include <math.h>

#include "kernels/intensity/contrast.h"

enum { PROB, GAMMA, INVERT_IMAGE, CHANNEL_WISE = INVERT_IMAGE + 2, BALANCED };

#define LEAST_GAMMA 0.5

static const corelane_arg_info params[] = {
    [PROB] = PROB_PARAM,
    [GAMMA] = {"gamma", CORELANE_ARG_NUMBERS, "[0.5, 4.5]",
               "The range of the exponent: a pair, or g for [0.5, g].", NULL,
               CORELANE_ARG_POSITIVE},
    [INVERT_IMAGE] = CONTRAST_PARAMS,
    [CHANNEL_WISE] = CHANNEL_WISE_PARAM,
    [BALANCED] =
        {"balanced", CORELANE_ARG_BOOL, "false",
         "If the range has 1 inside it, draws below 1 as often as above, as nnU-Net does."},
    {NULL},
};

static corelane_status check(corelane_step *step, corelane_error *err) {
    const corelane_arg *gamma = step->args[GAMMA];
    if (gamma->count == 1 && gamma->number <= LEAST_GAMMA)
        return fail(err, CORELANE_INVALID, "a lone gamma must be above %g, not %g", LEAST_GAMMA,
                    gamma->number);
    return arg_check_range(gamma, "gamma", true, err);
}

static double draw_gamma(corelane_step *step) {
    const corelane_arg *gamma = step->args[GAMMA];
    double other = gamma->count == 1 ? LEAST_GAMMA : gamma->numbers[1];
    double low = fmin(gamma->number, other), high = fmax(gamma->number, other);
    if (!step->args[BALANCED]->flag || low >= 1 || high <= 1)
        return draw_between(step, low, high);
    double side = draw_between(step, -1, 1);
    return 1 + side * (side < 0 ? 1 - low : high - 1);
}

static corelane_status find(corelane_step *step, const corelane_box *part,
                            const struct measures *measures, double *constants,
                            corelane_error *err) {
    recipe_skip_draws(step, part);
    struct contrast contrast = contrast_from(draw_gamma(step), &step->args[INVERT_IMAGE]);
    return contrast_find(step, contrast, part, measures, constants, err);
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    struct recipe recipe = {.code = STAGE_GAMMA,
                            .dtype = CORELANE_FLOAT32,
                            .width = CONTRAST_WIDTH,
                            .is_channel_wise = step->args[CHANNEL_WISE]->flag,
                            .find = find};
    if (draw_skip(step, step->args[PROB]))
        return stage_plan_cast(step, recipe.dtype, err);
    return recipe_plan(step, recipe, err);
}

const corelane_operation op_rand_adjust_contrast = {
    .size = sizeof(corelane_operation),
    .name = "rand_adjust_contrast",
    .help = "Raises the values, taken from 0 at their least to 1 at their greatest, to a random "
            "power. The result is always float32.",
    .kind = CORELANE_OP_INTENSITY,
    .flags = CORELANE_OPERATION_SURVEYS | CORELANE_OPERATION_RANDOM,
    .params = params,
    .state_bytes = sizeof(struct recipe_state),
    .check = check,
    .plan = plan,
};
