/* The changes that rand_augment and trivial_augment_wide choose among. */
#pragma once

#include "kernels/picture/edit.h"

/* An operation of this kind starts its parameters with these. */
enum {
    AUGMENT_BINS,
    AUGMENT_OPS,
    AUGMENT_INTERPOLATION,
    AUGMENT_FILL,
    AUGMENT_BACKEND,
    AUGMENT_BYTE_THRESHOLDS,
    AUGMENT_SHARED
};

// clang-format off
#define AUGMENT_PARAMS                                                                             \
    {"num_magnitude_bins", CORELANE_ARG_INTEGER, "31",                                             \
     "How many magnitudes there are, from none to the strongest.", NULL, CORELANE_ARG_RANGE, 2,    \
     1 << 16},                                                                                     \
    {"ops", CORELANE_ARG_TEXTS, "null",                                                            \
     "The changes to choose among. Default: Identity, ShearX, ShearY, TranslateX, TranslateY, "    \
     "Rotate, Brightness, Color, Contrast, Sharpness, Posterize, Solarize, AutoContrast and "      \
     "Equalize. There is also Invert."},                                                           \
    TILT_INTERPOLATION_PARAM, FILL_PARAM, EDIT_BACKEND_PARAM,                              \
    {"byte_thresholds", CORELANE_ARG_BOOL, "false",                                                \
     "Solarize's thresholds are rounded as bytes, as in `transforms`, and not as shares of white."}
// clang-format on

/* The strongest of each change. */
struct augment_limits {
    double shear, shift[2], degrees, factor;
    int lost_bits;
};

corelane_status augment_check(corelane_step *step, corelane_error *err);

/* Draws a change and its sign. `bin` is its magnitude. */
struct edit augment_draw(corelane_step *step, const struct augment_limits *limits, int64_t bin);

corelane_status augment_plan(corelane_step *step, const struct edit *edits, int count,
                             corelane_error *err);
