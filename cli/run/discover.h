/* What the pipeline makes of a sample, learnt from a plan before any work. */
#pragma once

#include "batch.h"

/* Fills the batch's keys and its pending items, and applies --keys. Returns an exit status, which
 * is EXIT_USAGE where the plans show that the pipeline suits no sample. */
int batch_discover(struct batch *batch, corelane_pool *pool);
