/* The gamma curve of adjust_contrast and rand_adjust_contrast. */
#pragma once

#include "kernels/intensity/recipe.h"

#define CONTRAST_WIDTH 5

// clang-format off
#define CONTRAST_PARAMS                                                                            \
    {"invert_image", CORELANE_ARG_BOOL, "false",                                                   \
     "Applies the curve to the negated image, as nnU-Net does."},                                  \
    {"retain_stats", CORELANE_ARG_BOOL, "false",                                                   \
     "Restores the mean and the standard deviation afterwards."}
// clang-format on

struct contrast {
    double gamma;
    bool inverts, retains_stats;
};

/* Reads the two parameters above. */
static inline struct contrast contrast_from(double gamma, const corelane_arg *const *args) {
    return (struct contrast){gamma, args[0]->flag, args[1]->flag};
}

/* A recipe's `find`, for the constants of STAGE_GAMMA. */
corelane_status contrast_find(corelane_step *step, struct contrast contrast,
                              const corelane_box *part, const struct measures *measures,
                              double *constants, corelane_error *err);
