/* The axes of a file as MONAI sees them. Its readers leave the channels where the file has them,
 * and EnsureChannelFirst then brings whichever axis it is told to the front. Only strides change.
 */
#pragma once

#include "kernels/io/reader.h"

/* Gives the view of one file the channel axis that MONAI's reader names, which is `channel_dim` in
 * the reader's options, or else the format's. Says in `place` where MONAI's array has that axis, or
 * CHANNEL_DIM_NONE. */
corelane_status monai_axes_of_file(const struct reader *reader, corelane_view *view, int *place,
                                   corelane_error *err);

/* Puts the view's channel axis back at `place`, and brings the axis `wanted` to the front instead.
 * Each is an axis, from the end if it is negative, or CHANNEL_DIM_NONE. */
corelane_status monai_axes_choose(corelane_view *view, int place, int wanted, corelane_error *err);
