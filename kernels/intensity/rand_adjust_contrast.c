#include <math.h>

#include "kernels/intensity/measure.h"
#include "kernels/intensity/recipe.h"

enum { PROB, GAMMA, INVERT_IMAGE, RETAIN_STATS };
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
    {NULL},
};

static corelane_status check(corelane_call *call, corelane_error *err) {
    const corelane_arg *gamma = call->args[GAMMA];
    if (gamma->count == 1 && gamma->number <= LEAST_GAMMA)
        return fail(err, CORELANE_INVALID, "a lone gamma must be above %g, not %g", LEAST_GAMMA,
                    gamma->number);
    return require_interval(gamma, "gamma", err);
}

static double sample_deviation(struct moments of) {
    return sqrt(of.squares / fmax(of.count - 1, 1));
}

/* Standardising the curve's result and rescaling it only changes its last factor and offset. */
static void retain_stats(corelane_call *call, const corelane_view *image, double *constants) {
    struct stage power = {
        .code = STAGE_GAMMA,
        .dtype = CORELANE_FLOAT32,
        .constants = {constants[ORIGIN], constants[DIVISOR], constants[EXPONENT], 1, 0}};
    struct moments before = measure_moments(image, NULL, false, call->threads);
    struct moments after =
        measure_moments(image, &(struct pass){1, {&power}}, false, call->threads);
    constants[FACTOR] *=
        sample_deviation(before) / (fabs(constants[FACTOR]) * sample_deviation(after) + 1e-8);
    constants[OFFSET] = before.mean - constants[FACTOR] * after.mean;
}

static void find(corelane_call *call, const corelane_view *image, int64_t channel,
                 double *constants) {
    (void)channel;
    const corelane_arg *gamma = call->args[GAMMA];
    constants[EXPONENT] = gamma->count == 1 ? call_draw_between(call, LEAST_GAMMA, gamma->number)
                                            : draw_in_interval(call, gamma);
    struct bounds bounds = measure_bounds(image, call->threads);
    double sign = call->args[INVERT_IMAGE]->flag ? -1 : 1, range = (double)bounds.high - bounds.low;
    warn_unless_finite(call, range);
    constants[ORIGIN] = constants[OFFSET] = sign < 0 ? bounds.high : bounds.low;
    constants[DIVISOR] = sign * (range + 1e-7);
    constants[FACTOR] = sign * range;
    if (call->args[RETAIN_STATS]->flag)
        retain_stats(call, image, constants);
}

static struct recipe recipe(corelane_call *call) {
    return (struct recipe){.code = STAGE_GAMMA,
                           .dtype = CORELANE_FLOAT32,
                           .width = WIDTH,
                           .is_skipped = draw_skip(call, call->args[PROB]),
                           .reads_data = true,
                           .find = find};
}

static corelane_status plan(corelane_call *call, corelane_error *err) {
    return recipe_plan(call, recipe(call), err);
}

static corelane_status survey(corelane_call *call, corelane_error *err) {
    (void)err;
    return recipe_survey(call, recipe(call));
}

const corelane_op op_rand_adjust_contrast = {
    .name = "rand_adjust_contrast",
    .help = "Raises the values, taken from 0 at their least to 1 at their greatest, to a random "
            "power. The result is always float32.",
    .kind = CORELANE_OP_INTENSITY,
    .flags = CORELANE_OP_LAZY | CORELANE_OP_RANDOM,
    .params = params,
    .check = check,
    .plan = plan,
    .survey = survey,
};
