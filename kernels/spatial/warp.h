/* Runs a warp on one box. */
#pragma once

#include "kernels/spatial/warp_plan.h"

/* These mean what those of a resampler do. */
bool warper_takes(const struct warper *warper, const struct spatial_task *task);
size_t warper_scratch_bytes(const struct warper *warper, const struct spatial_task *task);
void warper_run(const struct warper *warper, const struct spatial_task *task);
double warper_cost_ns(const struct warper *warper, const corelane_box *box, int ndim);
