/* Waiting for jobs. These calls take the pool's mutex. */
#pragma once

#include "client/job.h"

/* Like corelane_job_wait, but the job stays listed. */
corelane_status job_wait(corelane_job *job, int timeout_ms, corelane_error *err);

/* Waits until one of the jobs has ended. With no jobs, it is jobs_poll. */
corelane_status jobs_wait(corelane_pool *pool, corelane_job *const *jobs, size_t count,
                          int timeout_ms, corelane_error *err);

/* Sends what lingers and takes in what the coordinator has said. It fails if the pool has ended. */
corelane_status jobs_poll(corelane_pool *pool);

/* Waits for the jobs submitted so far that write to this part of the holder's block. */
corelane_status job_wait_for_writers(corelane_job *holder, const struct footprint *footprint,
                                     int timeout_ms, corelane_error *err);

/* Waits for all its jobs, and returns the failure of the first that failed. */
corelane_status job_watch_wait(struct job_watch *watch, corelane_pool *pool, int timeout_ms,
                               corelane_error *err);
