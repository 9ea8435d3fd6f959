/* A resampling that keeps the grid, as a stencil: a blur, or a loss of resolution. */
#pragma once

#include "kernels/params.h"
#include "kernels/spatial/resample.h"

#define FILTERING_MAX_CHANNELS 4096

#define CHANNEL_PROB_PARAM                                                                         \
    {                                                                                              \
        "channel_prob", CORELANE_ARG_NUMBER, "1",                                                  \
            "The probability that it then changes a channel. Each has draws of its own.", NULL,    \
            CORELANE_ARG_RANGE, 0, 1                                                               \
    }

/* Changes maps that start as the identity, one for each spatial axis of input 0. */
typedef void filtering_fn(corelane_step *step, struct axis_map *maps);

/* Whole plans that give a float32 image. The first has one resampling for all channels. The second
 * calls `describe` for each channel that it draws to change, unless it draws to skip the step. */
corelane_status filtering_plan(corelane_step *step, const struct resampling *resampling,
                               corelane_error *err);
corelane_status filtering_plan_channels(corelane_step *step, const corelane_arg *prob,
                                        const corelane_arg *channel_prob, filtering_fn *describe,
                                        corelane_error *err);
