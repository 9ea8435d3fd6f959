/* The Gaussian blur of the steps that smooth and sharpen. */
#pragma once

#include "kernels/params.h"
#include "kernels/spatial/taps.h"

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

/* The plan of a random step that draws not to blur. It gives the type and kind that a blur does. */
corelane_status blur_plan_skipped(corelane_step *step, corelane_error *err);

struct sharpening {
    double sigmas[2][SPATIAL_MAX_AXES]; /* of the first blur, and of the second one after it */
    double alpha;
};

/* A whole plan in three rounds, each of which must be given the same `sharpening`. */
corelane_status blur_plan_sharpening(corelane_step *step, const struct sharpening *sharpening,
                                     const corelane_arg *approx, corelane_error *err);
