/* Finds the warps that can be done axis by axis, which is several times as fast. */
#pragma once

#include "kernels/spatial/resample.h"
#include "kernels/spatial/warp.h"

/* Succeeds if each axis of the input follows just one of the output. A blend may also shift from
 * plane to plane of the input's memory. A pick may not, so that no label depends on the order of
 * memory. */
bool warp_separate(const struct warp *warp, const corelane_view *in, struct resampling *resampling);
