/* The axes of a file as MONAI sees them. Its readers leave the channels where the file has them,
 * and EnsureChannelFirst then brings whichever axis it is told to the front. No element moves.
 */
#pragma once

#include "kernels/io/reader.h"

/* Gives one file the channel axis that MONAI's reader names, which is `channel_dim` in
 * the reader's options, or else the format's. Says in `place` where MONAI's array has that axis, or
 * CHANNEL_DIM_NONE. */
corelane_status monai_axes_of_file(struct reader *reader, int *place, corelane_error *err);

/* Puts the channel axis of a tensor over `array` back at `place`, and brings the axis `wanted` to
 * the front instead. Each is an axis, from the end if it is negative, or CHANNEL_DIM_NONE. Drops
 * the facts that this makes untrue. */
corelane_status monai_axes_choose(struct axis_choice *choice, const corelane_view *array, int place,
                                  int wanted, struct fact_list *facts, corelane_error *err);
