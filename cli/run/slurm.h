#pragma once

#include "batch.h"

/* Submits the shards that have pending samples as a job array, waits, and settles the samples by
 * the tasks' reports. Returns an exit status for the run as a whole. */
int slurm_execute(struct batch *batch, uint32_t task_count);
