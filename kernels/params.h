/* Reading a step's parameters and making its draws: what all families of operations share. */
#pragma once

#include "corelane_plugin.h"
#include "proto/view.h"

/* Expands one number, or exactly `count` of them, into `out`; else fails, naming the parameter. */
corelane_status arg_per_axis(const corelane_arg *arg, const char *name, int count, double *out,
                             corelane_error *err);

/* The edge that a choice among NumPy's and PyTorch's names for padding stands for. */
corelane_edge arg_edge(const corelane_arg *padding_mode);

static inline double arg_number_or(const corelane_arg *arg, double fallback) {
    return arg->is_set ? arg->number : fallback;
}

static inline double draw_between(corelane_step *step, double low, double high) {
    return low + (high - low) * corelane_step_uniform(step);
}

static inline int64_t draw_integer(corelane_step *step, int64_t least, int64_t most) {
    return least + corelane_step_below(step, most - least + 1);
}

/* Draws a place by its weight. At least one weight is above 0, and none below. */
int64_t draw_weighted(corelane_step *step, const double *weights, int64_t count);

/* Fails unless the list is [low, high], or if `may_be_one` a single number. */
corelane_status arg_check_range(const corelane_arg *arg, const char *name, bool may_be_one,
                                corelane_error *err);

/* Draws evenly from such a range, where a single number x stands for [-x, x]. */
static inline double draw_in_range(corelane_step *step, const corelane_arg *range) {
    return range->count == 2 ? draw_between(step, range->numbers[0], range->numbers[1])
                             : draw_between(step, -range->number, range->number);
}

/* Takes the step's next draw, and says whether the step is left out this time. */
static inline bool draw_skip(corelane_step *step, const corelane_arg *prob) {
    return corelane_step_uniform(step) >= prob->number;
}

/* corelane_step_warn, with a format. */
__attribute__((format(printf, 2, 3))) void step_warn(corelane_step *step, const char *format, ...);
