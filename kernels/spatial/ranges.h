/* What rand_affine and the elastic warps share: an affine map whose parts are drawn from ranges. */
#pragma once

#include "kernels/spatial/regrid.h"

/* The parameters that those operations all begin with. */
enum {
    RANGES_FIRST = REGRID_SHARED,
    RANGES_PROB = RANGES_FIRST + PART_COUNT,
    RANGES_SPATIAL_SIZE,
    RANGES_IGNORE_EXTRA,
    RANGES_SHARED
};

// clang-format off
#define RANGES_SHARED_PARAMS                                                                       \
    REGRID_SHARED_PARAMS("reflection"),                                                            \
    {"rotate_range", CORELANE_ARG_NESTED, "null",                                                  \
     "For each angle of affine's rotate_params, [low, high] or a number x for [-x, x]. A lone "    \
     "number applies to the first angle only."},                                                   \
    {"shear_range", CORELANE_ARG_NESTED, "null", "The same for shear_params."},                    \
    {"translate_range", CORELANE_ARG_NESTED, "null", "The same for translate_params."},            \
    {"scale_range", CORELANE_ARG_NESTED, "null",                                                   \
     "The same for scale_params, with 1 added to each draw."},                                     \
    PROB_PARAM("The probability of warping."),                                                     \
    {"spatial_size", CORELANE_ARG_INTEGERS, "null",                                                \
     "The output's lengths whether or not it warps, where -1 keeps the input's. Default: the "     \
     "input's."},                                                                                  \
    IGNORE_EXTRA_PARAM
// clang-format on

struct drawn_parts {
    bool is_skipped;
    double values[PART_COUNT][PART_MAX_VALUES];
    size_t counts[PART_COUNT];
};

corelane_status ranges_check(corelane_step *step, corelane_error *err);

/* Takes the step's first draws. */
struct drawn_parts ranges_draw(corelane_step *step);

/* The map of those parts, or of none if the step is skipped. */
corelane_status ranges_map(corelane_step *step, const struct drawn_parts *parts, corelane_map *map,
                           corelane_error *err);

/* Gives a map its displacements. */
typedef corelane_status bend_fn(corelane_step *step, corelane_map *map, corelane_error *err);

/* Draws the parts, bends their map unless the step is skipped, and keeps the input's affine. */
corelane_status ranges_plan_elastic(corelane_step *step, bend_fn *bend, corelane_error *err);
