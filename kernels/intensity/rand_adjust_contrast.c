#include <math.h>

#include "kernels/intensity/recipe.h"

enum { PROB, GAMMA, INVERT_IMAGE, RETAIN_STATS, CHANNEL_WISE, BALANCED };
enum { ORIGIN, DIVISOR, EXPONENT, FACTOR, OFFSET, WIDTH }; /* the constants of STAGE_GAMMA */

#define LEAST_GAMMA 0.5

static const corelane_arg_info params[] = {
    [PROB] = PROB_PARAM,
    [GAMMA] = {"gamma", CORELANE_ARG_NUMBERS, "[0.5, 4.5]",
               "The range of the exponent: a pair, or g for [0.5, g].", NULL,
               CORELANE_ARG_POSITIVE},
    [INVERT_IMAGE] = {"invert_image", CORELANE_ARG_BOOL, "false",
                      "Applies the curve to the negated image, as nnU-Net does."},
    [RETAIN_STATS] = {"retain_stats", CORELANE_ARG_BOOL, "false",
                      "Restores the mean and the standard deviation afterwards."},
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
    return require_interval(gamma, "gamma", err);
}

static double sample_deviation(struct moments of) {
    return sqrt(of.squares / fmax(of.count - 1, 1));
}

/* Measures the image, and then the bare curve's result. */
static corelane_status measure_for_stats(corelane_step *step, const corelane_box *image,
                                         const struct measures *measures, double *constants,
                                         corelane_error *err) {
    corelane_stage power = stage_make(STAGE_GAMMA, CORELANE_FLOAT32, CORELANE_FLOAT32);
    constants[FACTOR] = 1;
    constants[OFFSET] = 0;
    power.constants = constants;
    return measure_moments(step, image, measures->count == 1 ? NULL : &power, false, err);
}

/* Standardising the curve's result and rescaling it only changes its last factor and offset. */
static void retain_stats(struct moments before, struct moments after, double *constants) {
    constants[FACTOR] *=
        sample_deviation(before) / (fabs(constants[FACTOR]) * sample_deviation(after) + 1e-8);
    constants[OFFSET] = before.mean - constants[FACTOR] * after.mean;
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
    if (measures->count == 0)
        return measure_bounds(step, part, err);
    recipe_skip_draws(step, part);
    constants[EXPONENT] = draw_gamma(step);
    struct bounds bounds = measures->bounds;
    double sign = step->args[INVERT_IMAGE]->flag ? -1 : 1, range = (double)bounds.high - bounds.low;
    warn_unless_finite(step, range);
    constants[ORIGIN] = sign < 0 ? bounds.high : bounds.low;
    constants[DIVISOR] = sign * (range + 1e-7);
    if (step->args[RETAIN_STATS]->flag && measures->count < 3)
        return measure_for_stats(step, part, measures, constants, err);
    constants[FACTOR] = sign * range;
    constants[OFFSET] = constants[ORIGIN];
    if (step->args[RETAIN_STATS]->flag)
        retain_stats(measures->earlier_moments, measures->moments, constants);
    return CORELANE_OK;
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    struct recipe recipe = {.code = STAGE_GAMMA,
                            .dtype = CORELANE_FLOAT32,
                            .width = WIDTH,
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
