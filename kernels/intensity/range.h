/* The map from one range of intensities to another, as MONAI's ScaleIntensityRange has it. */
#pragma once

#include <math.h>

#include "kernels/intensity/recipe.h"

#define RANGE_WIDTH 6

// clang-format off
#define TARGET_RANGE_PARAMS                                                                        \
    {"b_min", CORELANE_ARG_NUMBER, "null",                                                         \
     "The low end of the new range. Unless both ends are given, values map to [0, 1]."},           \
    {"b_max", CORELANE_ARG_NUMBER, "null", "The high end of the new range."},                      \
    {"clip", CORELANE_ARG_BOOL, "false", "Holds the result to b_min and b_max."}
// clang-format on

/* An end that is not given is infinite. */
struct target_range {
    double low, high;
    bool clips;
};

/* Reads the three parameters above. */
static inline struct target_range target_range_from(const corelane_arg *const *args) {
    return (struct target_range){arg_number_or(args[0], -INFINITY),
                                 arg_number_or(args[1], INFINITY), args[2]->flag};
}

static inline corelane_status target_range_check(struct target_range to, corelane_error *err) {
    if (to.clips && isinf(to.low) && isinf(to.high))
        return fail(err, CORELANE_INVALID, "clip needs b_min, b_max or both");
    return CORELANE_OK;
}

/* The constants of STAGE_RANGE. A range of no width only shifts the values, and never clips. */
static inline void range_constants(double low, double high, struct target_range to,
                                   double constants[RANGE_WIDTH]) {
    bool is_point = low == high, stretches = !is_point && !isinf(to.low) && !isinf(to.high);
    constants[0] = low;
    constants[1] = is_point ? 1 : high - low;
    constants[2] = stretches ? to.high - to.low : 1;
    constants[3] = stretches || (is_point && !isinf(to.low)) ? to.low : 0;
    constants[4] = to.clips && !is_point ? to.low : -INFINITY;
    constants[5] = to.clips && !is_point ? to.high : INFINITY;
}
