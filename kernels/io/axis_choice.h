/* A tensor that lies over an array with its axes in another order. It may also add axes of length
 * 1, and leave out axes of the array that have that length. */
#pragma once

#include "kernels/box.h"

#define AXIS_ADDED (-1)

struct axis_choice {
    int ndim;                    /* the tensor's */
    int from[CORELANE_MAX_DIMS]; /* the array's axis for each of the tensor's, or AXIS_ADDED */
};

struct axis_choice axis_choice_identity(int ndim);
corelane_view axis_choice_view(const struct axis_choice *choice, const corelane_view *array);

/* Each takes a box that is not empty from one set of axes to the other. */
corelane_box axis_choice_box_to_array(const struct axis_choice *choice, const corelane_box *box);
corelane_box axis_choice_box_to_tensor(const struct axis_choice *choice, const corelane_box *box);
