/* What the worker's suites share: short ways to run a job, and to see how it was run. */
#pragma once

#include "tests/io/files.h"
#include "tests/support/local_job.h"

/* Frees the tensors and the jobs that the functions below gave. */
int jobs_teardown(void **state);
#define JOBS_TEST(name) cmocka_unit_test_teardown(name, jobs_teardown)

/* C-contiguous. A ramp is float32, and each element holds its own place in C order. */
corelane_view zeros(corelane_dtype dtype, int ndim, const int64_t *shape);
corelane_view ramp(int ndim, const int64_t *shape);
corelane_view floats(int ndim, const int64_t *shape, const float *values);

/* With voxels of this size, and the origin at element 0. */
corelane_view with_spacing(corelane_view view, double size);

/* Each gives a copy of the job that has run. The first two fail the test unless it succeeds. */
struct local_job *run_job(struct local_job job);
#define RUN(...) run_job((struct local_job){__VA_ARGS__})
corelane_status try_job(struct local_job job, struct local_job **done, corelane_error *err);
#define TRY_RUN(...) try_job((struct local_job){__VA_ARGS__}, NULL, &err)

static inline corelane_view output_of(const struct local_job *job, const char *key) {
    return *local_job_output(job, key, -1);
}

/* The passes of a dry run, each with the numbers of its steps: "survey 1 2, deliver 1 2 3". */
const char *passes_of(struct local_job job);
#define PASSES(...) passes_of((struct local_job){__VA_ARGS__})

/* What the step `test.look: {keys: KEY}` was last shown. */
extern struct sight {
    corelane_view view, original;
    corelane_value facts;
    char lost_at[64];
} sight;

/* What the last job did, over all its rounds. The linker routes the calls through here. */
extern struct seen {
    int64_t file_elements;  /* that were read */
    int64_t backward_reads; /* that took a sequential source back */
    int64_t window_reads, spills, spill_reads, surveyed_tiles;
} seen;
