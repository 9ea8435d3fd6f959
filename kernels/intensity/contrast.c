#include "kernels/intensity/contrast.h"

#include <math.h>

enum { ORIGIN, DIVISOR, EXPONENT, FACTOR, OFFSET }; /* the constants of STAGE_GAMMA */

static double sample_deviation(struct moments of) {
    return sqrt(of.squares / fmax(of.count - 1, 1));
}

/* Measures the bare curve's result. */
static corelane_status measure_curve(corelane_step *step, const corelane_box *image,
                                     double *constants, corelane_error *err) {
    corelane_stage power = stage_make(STAGE_GAMMA, CORELANE_FLOAT32, CORELANE_FLOAT32);
    constants[FACTOR] = 1;
    constants[OFFSET] = 0;
    power.constants = constants;
    return measure_moments(step, image, &power, false, err);
}

/* Standardising the curve's result and rescaling it only changes its last factor and offset. */
static void retain_stats(struct moments before, struct moments after, double *constants) {
    constants[FACTOR] *=
        sample_deviation(before) / (fabs(constants[FACTOR]) * sample_deviation(after) + 1e-8);
    constants[OFFSET] = before.mean - constants[FACTOR] * after.mean;
}

corelane_status contrast_find(corelane_step *step, struct contrast contrast,
                              const corelane_box *part, const struct measures *measures,
                              double *constants, corelane_error *err) {
    if (measures->count == 0)
        return (contrast.retains_stats ? measure_moments_and_bounds : measure_bounds)(step, part,
                                                                                      err);
    constants[EXPONENT] = contrast.gamma;
    struct bounds bounds = measures->bounds;
    double sign = contrast.inverts ? -1 : 1, range = (double)bounds.high - bounds.low;
    warn_unless_finite(step, range);
    constants[ORIGIN] = sign < 0 ? bounds.high : bounds.low;
    constants[DIVISOR] = sign * (range + 1e-7);
    if (contrast.retains_stats && measures->count == 1)
        return measure_curve(step, part, constants, err);
    constants[FACTOR] = sign * range;
    constants[OFFSET] = constants[ORIGIN];
    if (contrast.retains_stats)
        retain_stats(measures->earlier_moments, measures->moments, constants);
    return CORELANE_OK;
}
