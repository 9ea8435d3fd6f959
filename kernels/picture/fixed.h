/* Resizing a picture of bytes as Pillow and PyTorch do: in fixed point, along its rows first, and
 * rounded to bytes after each pass. A resampler that has a `rounding` hands its work to these. */
#pragma once

#include "kernels/spatial/resample_plan.h"

/* These mean what their namesakes in resample_plan.h and resample.h do. */
corelane_status fixed_plan(struct resampler *resampler, const struct resampling *resampling,
                           const corelane_view *in, corelane_view *out, corelane_error *err);
void fixed_reach(const struct resampler *resampler, const corelane_box *box, corelane_box *in_box);
size_t fixed_scratch_bytes(const struct resampler *resampler, const struct spatial_task *task);
void fixed_run(const struct resampler *resampler, const struct spatial_task *task, double cost_ns);
