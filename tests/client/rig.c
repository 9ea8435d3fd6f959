#include "tests/client/rig.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>

corelane_pool_options pool_options(corelane_pool_options options) {
    static const char *const plugins[] = {TEST_PLUGIN};
    options.size = sizeof options;
    if (!options.workers && !options.cores) {
        options.workers = 2;
        options.threads_per_worker = 1;
        options.oversubscribe = true;
    }
    if (!options.plugins) {
        options.plugins = plugins;
        options.plugin_count = 1;
    }
    options.socket_path = "";
    return options;
}

corelane_pool *pool_with(corelane_pool_options options) {
    corelane_error err;
    corelane_pool *pool;
    options = pool_options(options);
    assert_ok(corelane_pool_open(&options, &pool, &err));
    return pool;
}

corelane_tensor *random_tensor(corelane_pool *pool, uint64_t seed, int ndim, const int64_t *shape) {
    corelane_error err;
    corelane_tensor *tensor;
    assert_ok(corelane_tensor_create(pool, CORELANE_FLOAT32, ndim, shape, &tensor, &err));
    float *values = corelane_tensor_data(tensor);
    for (int64_t i = corelane_view_count(corelane_tensor_view(tensor)); i > 0; i--)
        *values++ = (float)random_between(&seed, -1, 1);
    return tensor;
}

corelane_job *submit(corelane_pool *pool, const char *operation, corelane_tensor *first,
                     corelane_tensor *second, const corelane_param *params, size_t param_count) {
    corelane_error err;
    corelane_job *job;
    assert_ok(corelane_submit(pool, operation, (corelane_tensor *[]){first, second}, second ? 2 : 1,
                              params, param_count, NULL, &job, &err));
    return job;
}

corelane_job *submit_next(corelane_pool *pool, corelane_job *after,
                          const corelane_job_options *options, const corelane_param *params,
                          size_t param_count) {
    corelane_error err;
    corelane_tensor *input;
    corelane_job *job;
    uint8_t zero = 0;
    corelane_view view = {&zero, CORELANE_UINT8, 1, {1}, {1}};
    if (after)
        assert_ok(corelane_job_output(after, NULL, &input, &err));
    else
        assert_ok(corelane_tensor_wrap(&view, &input, &err));
    assert_ok(
        corelane_submit(pool, "test.next", &input, 1, params, param_count, options, &job, &err));
    corelane_tensor_release(input);
    return job;
}

corelane_tensor *take_result(corelane_job *job) {
    corelane_error err;
    corelane_tensor *result;
    assert_ok(corelane_job_wait(job, PATIENCE_MS, &err));
    assert_ok(corelane_job_output(job, NULL, &result, &err));
    corelane_job_release(job);
    return result;
}

int take_byte(corelane_job *job) {
    corelane_tensor *result = take_result(job);
    const corelane_view *view = corelane_tensor_view(result);
    int byte = ((const uint8_t *)view->data)[view->shape[0] - 1];
    corelane_tensor_release(result);
    return byte;
}

void expect_failure(corelane_job *job, corelane_status status, const char *text) {
    corelane_error err;
    assert_fails(corelane_job_wait(job, PATIENCE_MS, &err), status, text);
    corelane_job_release(job);
}

corelane_job_stats stats_of(corelane_job *job) {
    corelane_job_stats stats = {sizeof stats};
    corelane_job_wait(job, PATIENCE_MS, NULL);
    require(corelane_job_get_stats(job, &stats));
    return stats;
}

bool is_same_tensor(corelane_tensor *left, corelane_tensor *right) {
    const corelane_view *a = corelane_tensor_view(left), *b = corelane_tensor_view(right);
    size_t bytes = (size_t)corelane_view_count(a) * corelane_dtype_size(a->dtype);
    return a->dtype == b->dtype && a->ndim == b->ndim &&
           memcmp(a->shape, b->shape, (size_t)a->ndim * sizeof *a->shape) == 0 &&
           memcmp(a->data, b->data, bytes) == 0;
}

bool has_warning(corelane_pool *pool, const char *text) {
    char warning[CORELANE_MESSAGE_BYTES];
    while (corelane_pool_warning(pool, warning, sizeof warning))
        if (strstr(warning, text))
            return true;
    return false;
}

void touch(const char *path) {
    FILE *file = fopen(path, "w");
    require(file && fclose(file) == 0);
}

void sleep_ms(int ms) {
    nanosleep(&(struct timespec){ms / 1000, ms % 1000 * 1000000L}, NULL);
}

json_t *report_of(corelane_pool *pool, corelane_report report) {
    corelane_error err;
    char *text;
    assert_ok(corelane_pool_report(pool, report, &text, &err));
    json_t *json = json_loads(text, 0, NULL);
    corelane_free(text);
    require(json);
    return json;
}

double json_at(json_t *json, const char *path) {
    for (const char *at = path; *at; at += *at == '.') {
        size_t length = strcspn(at, ".");
        json = json_is_array(json) ? json_array_get(json, strtoul(at, NULL, 10))
                                   : json_object_getn(json, at, length);
        at += length;
    }
    if (!json_is_number(json) && !json_is_null(json))
        fail_test("there is no number at %s", path);
    return json_number_value(json);
}

double status_at(corelane_pool *pool, const char *path) {
    json_t *status = report_of(pool, CORELANE_REPORT_STATUS);
    double value = json_at(status, path);
    json_decref(status);
    return value;
}

pid_t worker_pid(corelane_pool *pool, int lane) {
    char path[32];
    snprintf(path, sizeof path, "workers.%d.pid", lane);
    return (pid_t)status_at(pool, path);
}

void await_status(corelane_pool *pool, const char *path, double value) {
    for (int waited_ms = 0; status_at(pool, path) != value; waited_ms++) {
        if (waited_ms == PATIENCE_MS)
            fail_test("%s is %g, not %g", path, status_at(pool, path), value);
        sleep_ms(1);
    }
}

int count_entries(const char *folder) {
    DIR *entries = opendir(folder);
    require(entries);
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(entries));)
        count += entry->d_name[0] != '.';
    closedir(entries);
    return count;
}

bool is_running(pid_t pid) {
    char path[32], state = 'Z';
    snprintf(path, sizeof path, "/proc/%d/stat", (int)pid);
    FILE *file = fopen(path, "r");
    bool is_read = file && fscanf(file, "%*s %*s %c", &state) == 1;
    if (file)
        fclose(file);
    return is_read && state != 'Z';
}

void await_no_children(void) {
    for (int waited_ms = 0; has_children(); waited_ms++) {
        require(waited_ms < PATIENCE_MS);
        sleep_ms(1);
    }
}

bool has_children(void) {
    return waitpid(-1, NULL, WNOHANG) != -1 || errno != ECHILD;
}
