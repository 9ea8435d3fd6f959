/* The public ways to submit, for the library's own use. */
#pragma once

#include "corelane.h"

/* corelane_submit and corelane_submit_pipeline, but only a listed job shows in corelane_pool_next.
 */
corelane_status submit_operation(corelane_pool *pool, const char *operation,
                                 corelane_tensor *const *inputs, size_t input_count,
                                 const corelane_param *params, size_t param_count,
                                 const corelane_job_options *options, bool is_listed,
                                 corelane_job **job, corelane_error *err);
corelane_status submit_pipeline(corelane_pool *pool, const corelane_pipeline *pipeline,
                                const corelane_named *sample, size_t key_count,
                                const corelane_job_options *options, bool is_listed,
                                corelane_job **job, corelane_error *err);

/* Submits an operation of no inputs, ahead of all other jobs. It is not listed. */
corelane_status submit_question(corelane_pool *pool, const char *operation,
                                const corelane_param *params, size_t param_count,
                                corelane_job **job, corelane_error *err);

/* Like corelane_pipeline_check. The caller lets go of `job`, on failure too. */
corelane_status check_pipeline(corelane_pool *pool, const corelane_pipeline *pipeline,
                               corelane_job **job, corelane_error *err);
