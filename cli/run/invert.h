/* What `corelane invert` adds to `corelane run`. */
#pragma once

#include "dataset/work.h"

#define PREDICTION_KEY "pred"

/* Replaces the work's pipeline with one that goes on to take the prediction back. The prediction is
 * plain there, so only the later steps, which name it, touch it. Since no output is the scan, its
 * voxels are read only if a step must measure them. Returns an exit status. */
int invert_join_pipelines(struct work *work, corelane_pool *pool);
