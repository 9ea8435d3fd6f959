/* Runs a diamond of four jobs from the program's own poll() loop, beside a timer of its own:
 *
 *     zoom -+-> sigmoid -+-> multiply
 *           +-> clamp ---+
 */
#include <math.h>
#include <poll.h>

#include "example.h"

static const char usage[] = "[WORKERS [THREADS]]";

/* Submits a job and returns its output, which does not exist yet. The loop gets the job's handle.
 */
static corelane_tensor *start(corelane_pool *pool, const char *operation, corelane_tensor *a,
                              corelane_tensor *b, const corelane_param *param) {
    corelane_job_options options = {.size = sizeof options, .context = (void *)operation};
    corelane_tensor *inputs[] = {a, b}, *output;
    corelane_job *job;
    corelane_error err;
    check(corelane_submit(pool, operation, inputs, b ? 2 : 1, param, param != NULL, &options, &job,
                          &err),
          &err);
    check(corelane_job_output(job, NULL, &output, &err), &err);
    return output;
}

static void run_loop(corelane_pool *pool) {
    corelane_error err;
    struct pollfd news = {.events = POLLIN};
    check(corelane_pool_descriptor(pool, &news.fd, &err), &err);
    for (;;) {
        corelane_job *job;
        corelane_status status = corelane_pool_next(pool, 0, &job, &err);
        if (status == CORELANE_EMPTY)
            return;
        if (status == CORELANE_AGAIN) {
            if (poll(&news, 1, 10) == 0)
                puts("tick");
            continue;
        }
        check(status, &err);
        check(corelane_job_wait(job, 0, &err), &err);
        corelane_job_stats stats = {.size = sizeof stats};
        corelane_job_get_stats(job, &stats);
        printf("%s ended after %.1f ms\n", (const char *)corelane_job_context(job),
               (double)stats.run_ns / 1e6);
        corelane_job_release(job);
    }
}

int main(int argc, char **argv) {
    corelane_pool *pool = open_pool(argc, argv, usage);
    corelane_error err;
    corelane_tensor *volume;
    int64_t shape[] = {1, 128, 128, 128};
    check(corelane_tensor_create(pool, CORELANE_FLOAT32, 4, shape, &volume, &err), &err);
    float *voxels = corelane_tensor_data(volume);
    for (int64_t i = 0; i < shape[1] * shape[2] * shape[3]; i++)
        voxels[i] = 3;

    corelane_param factor = corelane_number("zoom", 1.5), most = corelane_number("max", 2);
    corelane_tensor *top = start(pool, "zoom", volume, NULL, &factor);
    corelane_tensor *left = start(pool, "sigmoid", top, NULL, NULL);
    corelane_tensor *right = start(pool, "clamp", top, NULL, &most);
    corelane_tensor *bottom = start(pool, "multiply", left, right, NULL);
    /* Released now, each of these is freed as soon as the last job that reads it has ended. */
    corelane_tensor_release(volume);
    corelane_tensor_release(top);
    corelane_tensor_release(left);
    corelane_tensor_release(right);

    run_loop(pool);
    check(corelane_tensor_wait(bottom, 0, &err), &err);
    double value = *(const float *)corelane_tensor_data(bottom), expected = 2 / (1 + exp(-3));
    printf("the result is %.5f, and should be %.5f\n", value, expected);
    corelane_tensor_release(bottom);
    corelane_pool_close(pool);
    return !(fabs(value - expected) < 1e-5);
}
