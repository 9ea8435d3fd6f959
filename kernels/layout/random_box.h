/* The work of rand_spatial_crop and rand_spatial_crop_samples. */
#pragma once

#include "kernels/layout/region.h"

/* The parameters that both begin with. */
enum { ROI_SIZE, MAX_ROI_SIZE, RANDOM_CENTER, RANDOM_SIZE, RANDOM_BOX_SHARED };
// clang-format off
#define RANDOM_BOX_PARAMS                                                                          \
    {"roi_size", CORELANE_ARG_INTEGERS, NULL,                                                      \
     "The length to keep, or with random_size the least, for all spatial axes or for each; -1 "    \
     "means the whole axis.", NULL, BARE_LENGTH_RANGE},                                            \
    {"max_roi_size", CORELANE_ARG_INTEGERS, "null",                                                \
     "With random_size, the greatest length. Default: the input's.", NULL, LENGTH_RANGE},          \
    {"random_center", CORELANE_ARG_BOOL, "true",                                                   \
     "Draw the box's place, rather than taking the middle."},                                      \
    {"random_size", CORELANE_ARG_BOOL, "false", "Draw each length from roi_size to max_roi_size."}
// clang-format on

corelane_status random_box_plan(corelane_step *step, corelane_error *err);
