/* The doctor first gathers facts into a record, a JSON object that `--save` keeps. Findings are
 * then drawn from the record alone, so one from another machine can be judged too. */
#pragma once

#include "machine/plans.h"

#define RECORD_FORMAT "corelane-doctor"
#define RECORD_VERSION 1

/* ---- Facts. Those that return an exit status have printed any failure. ---- */

/* "plan", "processor", "environment" and "throttling". */
int record_machine(const corelane_pool_options *options, json_t *record);

/* "worker", "results" and "gemm"; "blas_gemm" too if workers use their own kernel for the last. */
int record_workers(const corelane_pool_options *options, json_t *record);

/* "timings", in seconds. A second call replaces them. */
int record_timings(const corelane_pool_options *options, json_t *record);

/* The modules that the probe describes, ending with NULL. */
extern const char *const python_libraries[];

/* "python". A probe that crashes is a fact, not a failure. */
int record_python(const char *executable, json_t *record);

/* The widest vectors that this processor has, by the name that workers give them. */
const char *processor_isa(void);

/* What one core reaches in float32 multiply-adds from registers, over a few milliseconds. */
double processor_peak_gflops(void);

/* Times a 30-step loader run on files in `folder`, and adds one sample to each of three timings. */
int loader_write_scans(corelane_pool *pool, const char *folder);
int loader_time_run(const corelane_pool_options *options, const char *folder, json_t *timings);

/* ---- Findings ---- */

/* Only a fault fails. A low figure is at most a warning, since the machine may be busy. */
enum severity { FAULT, WARNING, NOTE };

__attribute__((format(printf, 5, 6))) void finding_add(json_t *findings, enum severity severity,
                                                       const char *name, const char *remedy,
                                                       const char *format, ...);
size_t findings_count(const json_t *findings, enum severity severity);

void judge_record(const json_t *record, json_t *findings);
void judge_python(const json_t *record, json_t *findings);

/* What goes for any BLAS library, be it the workers' or Python's. `owner` names whose it is. */
void judge_kernel(const json_t *record, const json_t *blas, const char *owner, json_t *findings);
void judge_runtimes(const json_t *runtimes, const char *owner, json_t *findings);

/* `tolerance` is a fraction. */
void judge_changes(const json_t *before, const json_t *record, json_t *findings);
void judge_timings(const json_t *before, const json_t *record, double tolerance, json_t *findings);

/* `before` may be NULL. */
void print_record(const json_t *record, const json_t *before, const json_t *findings);

/* "OpenBLAS 0.3.21, pthread build, Zen kernel". The caller frees it. */
char *blas_text(const json_t *blas);
