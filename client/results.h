/* The copy that a job keeps of its manifest. */
#pragma once

#include "client/job.h"

/* Points each output's view at its data. The caller holds the pool's mutex. */
corelane_status job_keep_results(corelane_job *job, const struct done *done, corelane_error *err);

/* The outputs' size, which is in whole pages unless they travel in the job's frames. */
uint64_t results_bytes(const struct manifest *results);

/* About how much memory the library and the coordinator use, outside the budget, to keep track of a
 * job with these results. */
uint64_t job_record_bytes(const struct manifest *results);
