/* The doctor first gathers facts into a record, a JSON object that `--save` keeps. Findings are
 * then drawn from the record alone, so one from another machine can be judged too.
 *
 * Each of these returns an exit status, having printed any failure. */
#pragma once

#include <corelane.h>
#include <jansson.h>

/* "plan", "processor", "environment" and "throttling". */
int record_machine(const corelane_pool_options *options, json_t *record);

/* "worker", "results" and "gemm"; "blas_gemm" too if workers use their own kernel for the last. */
int record_workers(const corelane_pool_options *options, json_t *record);

/* "timings", in seconds. A second call replaces them. */
int record_timings(const corelane_pool_options *options, json_t *record);
