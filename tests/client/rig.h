/* Pools, jobs and processes for the tests of the public API. Each call fails the test on an error.
 */
#pragma once

#include <corelane.h>
#include <jansson.h>
#include <sys/types.h>

#include "tests/support/check.h"

#define MIB ((int64_t)1 << 20)
#define PATIENCE_MS 60000

#define PARAMS(...)                                                                                \
    (const corelane_param[]){__VA_ARGS__},                                                         \
        sizeof((const corelane_param[]){__VA_ARGS__}) / sizeof(corelane_param)
#define NO_PARAMS NULL, 0
#define SHAPE(...) sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), ((int64_t[]){__VA_ARGS__})
#define JOB_OPTIONS(...) (&(corelane_job_options){sizeof(corelane_job_options), __VA_ARGS__})

/* With the test plug-in, and by default two workers, however few cores there are. */
corelane_pool_options pool_options(corelane_pool_options options);
corelane_pool *pool_with(corelane_pool_options options);
#define open_pool(...) pool_with((corelane_pool_options){0, __VA_ARGS__})

/* float32 in shared memory, with values in [-1, 1) from `seed`. */
corelane_tensor *random_tensor(corelane_pool *pool, uint64_t seed, int ndim, const int64_t *shape);

/* `second` may be NULL. */
corelane_job *submit(corelane_pool *pool, const char *operation, corelane_tensor *first,
                     corelane_tensor *second, const corelane_param *params, size_t param_count);
/* test.next on the first output of `after`, or on a zero if that is NULL. */
corelane_job *submit_next(corelane_pool *pool, corelane_job *after,
                          const corelane_job_options *options, const corelane_param *params,
                          size_t param_count);

/* Both wait for the job and release it. */
corelane_tensor *take_result(corelane_job *job);
int take_byte(corelane_job *job);
/* Waits for the job, checks how it failed and releases it. */
void expect_failure(corelane_job *job, corelane_status status, const char *text);
corelane_job_stats stats_of(corelane_job *job);

bool is_same_tensor(corelane_tensor *left, corelane_tensor *right);
#define assert_same_tensor(left, right) require(is_same_tensor(left, right))
bool has_warning(corelane_pool *pool, const char *text);
void touch(const char *path);
void sleep_ms(int ms);

json_t *report_of(corelane_pool *pool, corelane_report report);
/* A member by a path such as "memory.peak_bytes" or "workers.0.pid". */
double json_at(json_t *json, const char *path);
double status_at(corelane_pool *pool, const char *path);
pid_t worker_pid(corelane_pool *pool, int lane);
void await_status(corelane_pool *pool, const char *path, double value);

int count_entries(const char *folder);
bool is_running(pid_t pid);
bool has_children(void);
/* For where orphans may still be on their way out, such as a killed worker's leak checker. */
void await_no_children(void);
