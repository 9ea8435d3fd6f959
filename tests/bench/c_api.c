/* Jobs submitted from C, so that no Python lies between the clock and the library. */
#include "bench.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

struct session {
    corelane_pool *pool;
    corelane_tensor *inputs[2];
    size_t input_count;
    corelane_error err;
};

static void must(const struct session *session, corelane_status status) {
    if (status != CORELANE_OK)
        errx(1, "%s", session->err.message);
}

struct session *session_open(int64_t workers, int64_t threads) {
    struct session *session = calloc(1, sizeof *session);
    if (!session)
        err(1, "calloc");
    corelane_pool_options options = {
        .size = sizeof options, .workers = (int)workers, .threads_per_worker = (int)threads};
    must(session, corelane_pool_open(&options, &session->pool, &session->err));
    return session;
}

void session_add_input(struct session *session, const float *values, int64_t ndim,
                       const int64_t *shape) {
    corelane_view view;
    must(session, corelane_view_init(&view, (void *)values, CORELANE_FLOAT32, (int)ndim, shape,
                                     &session->err));
    must(session, corelane_tensor_copy(session->pool, &view,
                                       &session->inputs[session->input_count++], &session->err));
}

void session_close(struct session *session) {
    corelane_tensor_release(session->inputs[0]);
    corelane_tensor_release(session->inputs[1]);
    corelane_pool_close(session->pool);
    free(session);
}

static corelane_job *submit(struct session *session, const char *operation,
                            const corelane_param *params, size_t param_count, bool more) {
    corelane_job_options options = {.size = sizeof options, .more = more};
    corelane_job *job;
    must(session, corelane_submit(session->pool, operation, session->inputs, session->input_count,
                                  params, param_count, &options, &job, &session->err));
    return job;
}

static corelane_tensor *result_take(struct session *session, corelane_job *job) {
    corelane_tensor *result;
    must(session, corelane_job_wait(job, -1, &session->err));
    must(session, corelane_job_output(job, NULL, &result, &session->err));
    corelane_job_release(job);
    return result;
}

static double finish(double start, corelane_tensor *result, float *copy) {
    double seconds = now_seconds() - start;
    const corelane_view *view = corelane_tensor_view(result);
    if (copy)
        memcpy(copy, view->data, (size_t)corelane_view_count(view) * sizeof *copy);
    corelane_tensor_release(result);
    return seconds;
}

double session_zoom(struct session *session, const char *mode, float *copy) {
    corelane_param params[] = {corelane_number("zoom", 1.5), corelane_text("mode", mode),
                               corelane_bool("keep_size", false)};
    double start = now_seconds();
    return finish(start, result_take(session, submit(session, "zoom", params, 3, false)), copy);
}

double session_bmm(struct session *session, float *copy) {
    double start = now_seconds();
    return finish(start, result_take(session, submit(session, "bmm", NULL, 0, false)), copy);
}

/* Submits `in_flight` jobs, takes each one's result, and goes on until `count` are done. */
double session_tiny_jobs(struct session *session, int64_t count, int64_t in_flight, int64_t more,
                         float *copy) {
    corelane_job **jobs = calloc((size_t)in_flight, sizeof *jobs);
    if (!jobs)
        err(1, "calloc");
    corelane_tensor *result = NULL;
    double start = now_seconds();
    for (int64_t done = 0; done < count; done += in_flight) {
        for (int64_t i = 0; i < in_flight; i++)
            jobs[i] = submit(session, "add", NULL, 0, more);
        for (int64_t i = 0; i < in_flight; i++) {
            corelane_tensor_release(result);
            result = result_take(session, jobs[i]);
        }
    }
    free(jobs);
    return finish(start, result, copy);
}
