/* Padding a picture as torchvision does, and taking a part of the result. */
#pragma once

#include "kernels/picture/edit.h"

/* An operation that pads a picture starts its parameters with these. */
enum { FRAME_PADDING, FRAME_FILL, FRAME_MODE, FRAME_SHARED };

// clang-format off
#define FRAME_PARAMS(padding, flags)                                                               \
    {"padding", CORELANE_ARG_INTEGERS, padding,                                                    \
     "For all sides; [left and right, top and bottom]; or [left, top, right, bottom]. A negative " \
     "one crops.", NULL, (flags) | LENGTH_RANGE},                                                  \
    FILL_PARAM,                                                                               \
    {"padding_mode", CORELANE_ARG_CHOICE, "\"constant\"", "What fills the padding.",               \
     "constant|edge|reflect|symmetric"}
// clang-format on

corelane_status frame_check(corelane_step *step, corelane_error *err);

/* The padded picture, in the indices of input 0. */
corelane_box frame_box(const corelane_step *step);

/* A whole plan, whose state is a `struct pixel_placement`: in round 0 it takes `part` of `frame`,
 * and a further round may call `frame_plan_fill`. */
corelane_status frame_plan(corelane_step *step, const corelane_box *frame, const corelane_box *part,
                           corelane_error *err);
corelane_status frame_plan_fill(corelane_step *step, corelane_error *err);
