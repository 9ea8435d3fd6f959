/* A short training run for the regression gate: labelled scans from .nii.gz files to batches.
 * Both functions return an exit status. */
#pragma once

#include <corelane.h>
#include <jansson.h>

int loader_write_scans(corelane_pool *pool, const char *folder);

/* Times 30 steps on those scans, and adds one sample to each of three timings. */
int loader_time_run(const corelane_pool_options *options, const char *folder, json_t *timings);
