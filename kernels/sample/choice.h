/* What the operations that choose among other steps share. Each has STEPS as its first parameter.
 */
#pragma once

#include "kernels/params.h"

#define CHOICE_MAX_PICKS 1024

// clang-format off
#define STEPS_PARAM(help)                                                                          \
    {"steps", CORELANE_ARG_STEPS, NULL, help " A list among them counts as one, and runs in order.", \
     NULL, CORELANE_ARG_BARE}
#define WEIGHTS_PARAM                                                                              \
    {"weights", CORELANE_ARG_NUMBERS, "null",                                                      \
     "How likely each step is, against the others. Default: all alike.", NULL, CORELANE_ARG_RANGE, \
     0, 1e300}
// clang-format on

/* Fails unless `weights`, if it is set, has one number for each step, and at least `needed` of the
 * steps can be drawn. */
corelane_status choice_check(const corelane_step *step, const corelane_arg *weights, int64_t needed,
                             corelane_error *err);

/* A whole plan: draws `count` of the steps one after another, and runs them in that order.
 * `weights` may be NULL. */
corelane_status choice_plan(corelane_step *step, const corelane_arg *weights, int32_t count,
                            bool may_repeat, corelane_error *err);
