#include "pool.h"

#include <signal.h>

#include "command.h"
#include "output.h"
#include "text.h"

static volatile sig_atomic_t interrupted;

static void on_signal(int number) {
    interrupted = number;
}

void interrupt_watch(void) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART}, before;
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        /* nohup, and a shell's background jobs, ignore a signal on purpose. */
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
    }
}

bool is_interrupted(void) {
    return interrupted != 0;
}

int interrupt_signal(void) {
    return interrupted;
}

static bool ask_interrupted(void *unused) {
    (void)unused;
    return is_interrupted();
}

corelane_pool_options pool_interruptible(corelane_pool_options options) {
    options.interrupt = ask_interrupted;
    options.interrupt_coordinator_waits = true;
    return options;
}

int pool_open_silently(const corelane_pool_options *options, corelane_pool **pool) {
    corelane_pool_options interruptible = pool_interruptible(*options);
    corelane_error err;
    interrupt_watch();
    return corelane_pool_open(&interruptible, pool, &err) == CORELANE_OK ? EXIT_DONE
                                                                         : pool_failure(&err);
}

int pool_open(const corelane_pool_options *options, corelane_pool **pool) {
    int status = pool_open_silently(options, pool);
    if (status == EXIT_DONE)
        pool_print_warnings(*pool);
    return status;
}

void pool_close(corelane_pool *pool) {
    if (pool)
        pool_print_warnings(pool);
    corelane_pool_close(pool);
}

void pool_print_warnings(corelane_pool *pool) {
    pool_print_warnings_but(pool, NULL);
}

void pool_print_warnings_but(corelane_pool *pool, const json_t *skipped) {
    char text[CORELANE_MESSAGE_BYTES];
    while (corelane_pool_warning(pool, text, sizeof text))
        if (!json_object_get(skipped, text))
            print_warning("%s", text);
}

void pool_skip_warnings_of(const corelane_job *job, json_t *skipped) {
    const char *text;
    for (size_t i = 0; (text = corelane_job_warning(job, i)); i++)
        json_object_set_nocheck(skipped, text, json_true());
}

bool pool_job_warning(const corelane_job *job, size_t index, corelane_error *warning) {
    const char *text = corelane_job_warning(job, index);
    if (text)
        error_format(warning, "%s", text);
    return text != NULL;
}

json_t *pool_report(corelane_pool *pool, corelane_report report) {
    corelane_error err;
    char *text;
    if (corelane_pool_report(pool, report, &text, &err) != CORELANE_OK) {
        pool_failure(&err);
        return NULL;
    }
    json_error_t problem;
    json_t *value = json_loads(text, 0, &problem);
    if (!value)
        print_error("cannot read the pool's report: %s", problem.text);
    corelane_free(text);
    return value;
}

corelane_status pool_wait_silently(corelane_pool *pool, corelane_job *job, corelane_error *err) {
    while (!is_interrupted()) {
        corelane_status status = corelane_job_wait(job, WAIT_SLICE_MS, err);
        json_t *skipped = json_object();
        pool_skip_warnings_of(job, skipped);
        pool_print_warnings_but(pool, skipped);
        json_decref(skipped);
        if (status != CORELANE_AGAIN)
            return status;
    }
    *err = (corelane_error){CORELANE_CANCELLED, "interrupted"};
    return err->status;
}

bool pool_describe(corelane_pool *pool, corelane_tensor *file, corelane_view *view,
                   corelane_job **job, corelane_error *err) {
    corelane_job_options options = {.size = sizeof options, .dry_run = true};
    corelane_named sample = {"image", file};
    corelane_tensor *output = NULL;
    bool is_read =
        corelane_submit_pipeline(pool, NULL, &sample, 1, &options, job, err) == CORELANE_OK &&
        pool_wait_silently(pool, *job, err) == CORELANE_OK &&
        corelane_job_output_at(*job, 0, NULL, NULL, &output, err) == CORELANE_OK;
    if (is_read)
        *view = *corelane_tensor_view(output);
    corelane_tensor_release(output);
    return is_read;
}

int pool_failure(const corelane_error *err) {
    return is_interrupted() ? EXIT_INTERRUPTED : print_failure(err);
}

int pool_wait(corelane_pool *pool, corelane_job *job) {
    corelane_error err;
    if (pool_wait_silently(pool, job, &err) != CORELANE_OK)
        return pool_failure(&err);
    for (size_t i = 0; pool_job_warning(job, i, &err); i++)
        print_warning("%s", err.message);
    return EXIT_DONE;
}
