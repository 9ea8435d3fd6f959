/* Runs a separable resampling on one box, row by row while the rows are in cache. */
#pragma once

#include "kernels/spatial/resample_plan.h"

/* For a task whose input need not be described yet. False if its output does not suit. */
bool resampler_takes(const struct resampler *resampler, const struct spatial_task *task);

size_t resampler_scratch_bytes(const struct resampler *resampler, const struct spatial_task *task);
void resampler_run(const struct resampler *resampler, const struct spatial_task *task);
