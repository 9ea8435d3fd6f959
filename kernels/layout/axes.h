/* Checking a step's axes, and reading the parameters that name them. Axes count from 0 at the
 * channel axis. */
#pragma once

#include "kernels/box.h"
#include "kernels/params.h"

/* No length, position or margin in a parameter is larger, so their sums cannot overflow. */
#define LAYOUT_MAX_LENGTH 0x1p40
#define LENGTH_RANGE CORELANE_ARG_RANGE, -LAYOUT_MAX_LENGTH, LAYOUT_MAX_LENGTH
#define BARE_LENGTH_RANGE                                                                          \
    (CORELANE_ARG_BARE | CORELANE_ARG_RANGE), -LAYOUT_MAX_LENGTH, LAYOUT_MAX_LENGTH
#define PROBABILITY_RANGE CORELANE_ARG_RANGE, 0, 1

/* Fails unless the view has channels and at least `count` spatial axes. */
corelane_status axes_require(const corelane_view *view, int count, corelane_error *err);

/* Fails, calling them by the two names, unless the views have the same spatial lengths. */
corelane_status axes_require_same(const corelane_view *a, const char *a_name,
                                  const corelane_view *b, const char *b_name, corelane_error *err);

/* For a photo step: warns if input 0 looks like (H, W, C). */
void axes_warn_of_channels_last(corelane_step *step);

/* Reads a list of distinct spatial axes, where -1 is the last, into `axes`. An unset list means all
 * of them. */
corelane_status axes_from_arg(const corelane_view *view, const corelane_arg *arg, const char *name,
                              int axes[CORELANE_MAX_DIMS], int *count, corelane_error *err);

/* Reads one length, or one for each spatial axis, into lengths[axis]. A length that is not positive
 * means the view's own, as does an unset parameter. */
corelane_status axes_lengths(const corelane_view *view, const corelane_arg *arg, const char *name,
                             int64_t lengths[CORELANE_MAX_DIMS], corelane_error *err);
