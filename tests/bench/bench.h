/* What the Python benchmarks call through native.py. Times are in seconds. A failure ends the
 * process with a message. */
#pragma once

#include <time.h>

#include <corelane.h>

#define EXPORTED __attribute__((visibility("default")))

static inline double now_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* limits.c: the best of many tries, with a pinned thread on each of `cores` allowed CPUs. */
EXPORTED double limit_write_seconds(int64_t bytes, int64_t cores);
EXPORTED double limit_read_seconds(int64_t bytes, int64_t cores);
EXPORTED double limit_flops(int64_t cores);

/* plain_blas.c: the workers' own BLAS, with its own threads. The last two work by columns, in
 * place. */
EXPORTED double plain_bmm(const float *a, const float *b, float *c, int64_t batch, int64_t n,
                          int64_t threads);
EXPORTED double plain_solve(float *a, float *b, int *pivots, int64_t n, int64_t columns,
                            int64_t threads);
EXPORTED double plain_cholesky(double *a, int64_t n, int64_t threads);

/* libxsmm.c, which is a library of its own: `start` reads LIBXSMM_TARGET, and names the target. */
EXPORTED const char *xsmm_start(void);
EXPORTED double xsmm_bmm(const char *a, const char *b, char *c, int64_t batch, int64_t n,
                         int64_t element_bytes, int64_t prefetches);

/* core_cost.c: the scheduler's core takes `jobs`, a multiple of 4, and then sees them through. */
EXPORTED double core_cost_seconds(int64_t jobs, int64_t lanes);

/* pending_tiles.c: the time of one submit. `corner` gets an output over its input, which is 2. */
EXPORTED double pending_tiles_seconds(int64_t pending, int64_t more, float *corner);

/* c_api.c: a pool with float32 inputs in its shared memory, used through the public header. */
struct session;
EXPORTED struct session *session_open(int64_t workers, int64_t threads);
EXPORTED void session_add_input(struct session *session, const float *values, int64_t ndim,
                                const int64_t *shape);
/* Each times jobs on those inputs from submit to result, and copies the last result to `copy`
 * afterwards, unless that is NULL. */
EXPORTED double session_zoom(struct session *session, const char *mode, float *copy);
EXPORTED double session_bmm(struct session *session, float *copy);
EXPORTED double session_tiny_jobs(struct session *session, int64_t count, int64_t in_flight,
                                  int64_t more, float *copy);
EXPORTED void session_close(struct session *session);
