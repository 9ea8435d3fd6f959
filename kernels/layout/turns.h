/* The maps of flips and quarter turns. */
#pragma once

#include "kernels/layout/axes.h"

/* Whole plans: a flip along the axes that `arg` lists, or none if `is_skipped`, and `turns` quarter
 * turns from the first axis that it lists towards the second. */
corelane_status plan_flip(corelane_step *step, const corelane_arg *arg, bool is_skipped,
                          corelane_error *err);
corelane_status plan_turns(corelane_step *step, const corelane_arg *arg, int64_t turns,
                           corelane_error *err);

/* The whole plan of a photo step that reverses an axis, 1 for the last, with this probability. */
corelane_status plan_random_mirror(corelane_step *step, const corelane_arg *probability,
                                   int from_last, corelane_error *err);
