/* The Gaussian blur of gaussian_smooth and rand_gaussian_smooth. */
#pragma once

#include "kernels/params.h"
#include "kernels/spatial/resample.h"

#define BLUR_LABELS_PARAM                                                                          \
    {                                                                                              \
        "blend_labels", CORELANE_ARG_BOOL, "false",                                                \
            "Blur a label that is among `keys`, rather than fail. The result is no label."         \
    }

#define APPROX_PARAM                                                                               \
    {                                                                                              \
        "approx", CORELANE_ARG_CHOICE, "\"erf\"",                                                  \
            "How the curve becomes weights: its integral over each element, its value at each "    \
            "centre, "                                                                             \
            "or the discrete Gaussian kernel.",                                                    \
            APPROX_CHOICES                                                                         \
    }

/* Fails on a label, and on what spatial_check_input refuses. */
corelane_status blur_check_input(const corelane_view *in, bool blends_labels, corelane_error *err);

/* A whole plan, with a deviation for each spatial axis. */
corelane_status blur_plan(corelane_step *step, const double *sigmas, const corelane_arg *approx,
                          corelane_error *err);
