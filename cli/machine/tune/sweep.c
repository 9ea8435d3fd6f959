#include "sweep.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "machine/files.h"
#include "machine/plans.h"
#include "machine/samples.h"
#include "member.h"
#include "output.h"
#include "pool.h"
#include "proto/os.h"
#include "spare.h"
#include "text.h"

enum { JOBS_PER_CORE = 16, FLIGHTS_PER_WORKER = 4, MOST_LATENCIES = 10000 };

/* A layout this close to the fastest is as good, and the one with the fewest cores is chosen. */
#define AS_GOOD 0.97

/* A sweep that had less of its cores than this, for long enough to tell, is not to be trusted. */
#define LEAST_FREE_SHARE 0.85
#define LEAST_TELLING_SECONDS 0.5

static const char *const shape_options[] = {"cores", "workers", "threads_per_worker"};

static corelane_pool_options options_for(const struct workload *workload, const json_t *chosen,
                                         int64_t jobs) {
    corelane_pool_options options = workload->arguments->pool;
    options.socket_path = "";
    options.expected_jobs = jobs;
    int32_t *fields[] = {&options.cores, &options.workers, &options.threads_per_worker};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (json_object_get(chosen, shape_options[i]))
            *fields[i] = (int32_t)member_integer(chosen, shape_options[i]);
    return options;
}

/* Zeros stand for the command line's own options. Two requests that give one layout count once. */
static int add_layout(const struct workload *workload, json_t *result, int64_t cores,
                      int64_t threads) {
    const corelane_pool_options *given = &workload->arguments->pool;
    const int64_t values[] = {cores ? cores : given->cores, given->workers,
                              threads ? threads : given->threads_per_worker};
    json_t *chosen = json_object(), *layouts = json_object_get(result, "layouts"), *plan;
    for (size_t i = 0; i < COUNT_OF(values); i++)
        if (values[i])
            json_object_set_new(chosen, shape_options[i], json_integer(values[i]));
    corelane_pool_options options = options_for(workload, chosen, member_integer(result, "jobs"));
    int status = plan_fetch(&options, NULL, &plan);
    char *name = status == EXIT_DONE ? plan_shape_text(plan) : NULL;
    bool is_new = name != NULL;
    foreach (layout, result, "layouts")
        is_new = is_new && !(member_is(layout, "name", name) &&
                             member_integer(layout, "cores") == member_integer(plan, "cores"));
    if (is_new)
        json_array_append_new(
            layouts, json_pack("{ss sI sI sO sb}", "name", name, "cores",
                               (json_int_t)member_integer(plan, "cores"), "workers",
                               (json_int_t)json_array_size(json_object_get(plan, "workers")),
                               "options", chosen, "default", cores == 0 && threads == 0));
    if (name && cores == 0 && threads == 0)
        plan_print_warnings(plan);
    free(name);
    json_decref(plan);
    json_decref(chosen);
    return status;
}

/* 1, 2, 4 and so on, then `last`, and then something larger. */
static int64_t next_step(int64_t value, int64_t last) {
    return value < last && 2 * value > last ? last : 2 * value;
}

static int list_layouts(const struct workload *workload, int64_t all, json_t *result) {
    const corelane_pool_options *given = &workload->arguments->pool;
    int64_t workers = given->workers, fixed = given->threads_per_worker;
    int status = EXIT_DONE;
    for (int64_t cores = 1; cores <= all && !(workers && fixed); cores = next_step(cores, all)) {
        int64_t limit = cores < all ? cores : 0;
        if (status == EXIT_DONE && limit && (workers || fixed) && cores >= workers + fixed)
            status = add_layout(workload, result, limit, 0);
        if (status == EXIT_DONE && !limit)
            status = add_layout(workload, result, 0, 0);
        for (int64_t threads = 1; status == EXIT_DONE && !workers && !fixed && threads <= cores;
             threads = next_step(threads, cores))
            status = add_layout(workload, result, limit, threads);
    }
    return workers && fixed ? add_layout(workload, result, 0, 0) : status;
}

/* What the coordinator and the workers have used so far. Shared pages count once. */
struct usage {
    double cpu_seconds;
    int64_t memory_bytes;
};

static void add_usage(struct usage *usage, const json_t *process) {
    pid_t pid = (pid_t)member_integer(process, "pid");
    uint64_t cpu_ns;
    if (os_process_cpu_ns(pid, &cpu_ns))
        usage->cpu_seconds += (double)cpu_ns * 1e-9;
    usage->memory_bytes += (int64_t)os_process_memory_bytes(pid);
}

static int read_usage(corelane_pool *pool, struct usage *usage) {
    json_t *status = pool_report(pool, CORELANE_REPORT_STATUS);
    if (!status)
        return is_interrupted() ? EXIT_INTERRUPTED : EXIT_FAILED;
    add_usage(usage, status);
    foreach (worker, status, "workers")
        add_usage(usage, worker);
    json_decref(status);
    return EXIT_DONE;
}

/* Waits for one job, and gives the place that held it. `samples` may be NULL. */
static int collect(corelane_pool *pool, json_t *samples, corelane_job ***place) {
    corelane_job *job = NULL;
    corelane_error err;
    corelane_status status = CORELANE_AGAIN;
    while (status == CORELANE_AGAIN && !is_interrupted())
        status = corelane_pool_next(pool, WAIT_SLICE_MS, &job, &err);
    if (is_interrupted())
        return EXIT_INTERRUPTED;
    if (status != CORELANE_OK || corelane_job_wait(job, 0, &err) != CORELANE_OK)
        return print_failure(&err);
    corelane_job_stats stats = {.size = sizeof stats};
    corelane_job_get_stats(job, &stats);
    if (samples && json_array_size(json_object_get(samples, "latency")) < MOST_LATENCIES)
        samples_add(samples, "latency", (double)stats.run_ns * 1e-9);
    *place = corelane_job_context(job);
    **place = NULL;
    corelane_job_release(job);
    return EXIT_DONE;
}

/* Runs `count` jobs to their end, with a few queued for each worker. */
static int run_pass(const struct workload *workload, corelane_pool *pool, size_t count,
                    json_t *samples) {
    size_t window = FLIGHTS_PER_WORKER * (size_t)corelane_pool_workers(pool), sent = 0;
    corelane_job **flights = allocate(window, sizeof *flights);
    int status = EXIT_DONE;
    for (; status == EXIT_DONE && sent < window && sent < count; sent++)
        status = workload_submit(workload, pool, sent, count, &flights[sent]);
    for (size_t ended = 0; status == EXIT_DONE && ended < count; ended++) {
        corelane_job **place = NULL;
        status = collect(pool, samples, &place);
        if (status == EXIT_DONE && sent < count)
            status = workload_submit(workload, pool, sent++, count, place);
    }
    for (size_t i = 0; i < window; i++)
        corelane_job_release(flights[i]);
    free(flights);
    return status;
}

/* One turn of one layout, in a pool of its own, after a pass that warms its memory. */
static int run_turn(struct workload *workload, const json_t *layout, struct sweep_options sweep,
                    json_t *samples) {
    corelane_pool_options options =
        options_for(workload, json_object_get(layout, "options"), sweep.jobs);
    corelane_pool *pool = NULL;
    int opened = pool_open_silently(&options, &pool);
    if (opened != EXIT_DONE)
        return opened;
    int64_t warm_jobs = FLIGHTS_PER_WORKER * (int64_t)corelane_pool_workers(pool);
    struct usage before = {0}, after = {0};
    int status = workload_attach(workload, pool);
    if (status == EXIT_DONE)
        status = run_pass(workload, pool, warm_jobs < sweep.jobs ? warm_jobs : sweep.jobs, NULL);
    if (status == EXIT_DONE)
        status = read_usage(pool, &before);
    double seconds = 0, jobs = 0;
    while (status == EXIT_DONE && seconds < sweep.seconds / (double)sweep.rounds) {
        /* Some file systems flush a file that replaces another, which a first `run` never does. */
        scratch_clear(workload->folder);
        double start = now_seconds();
        status = run_pass(workload, pool, sweep.jobs, samples);
        seconds += now_seconds() - start;
        jobs += (double)sweep.jobs;
    }
    if (status == EXIT_DONE && (status = read_usage(pool, &after)) == EXIT_DONE) {
        samples_add(samples, "rate", jobs / seconds);
        samples_add(samples, "cpu", (after.cpu_seconds - before.cpu_seconds) / seconds);
        samples_add(samples, "memory", (double)after.memory_bytes);
    }
    corelane_pool_close(pool);
    return status;
}

static void summarise(json_t *layout, const json_t *samples) {
    json_t *rates = json_object_get(samples, "rate");
    const json_t *latencies = json_object_get(samples, "latency");
    json_t *figures =
        json_pack("{sf sO sf sf sf sI}", "jobs_per_second", samples_quantile(rates, 0.5), "rounds",
                  rates, "latency_seconds", samples_quantile(latencies, 0.5), "latency_p95_seconds",
                  samples_quantile(latencies, 0.95), "cpu_cores",
                  samples_quantile(json_object_get(samples, "cpu"), 0.5), "memory_bytes",
                  (json_int_t)samples_quantile(json_object_get(samples, "memory"), 1));
    json_object_update(layout, figures);
    json_decref(figures);
}

static void choose(json_t *result) {
    const json_t *fastest = NULL, *chosen = NULL;
    foreach (layout, result, "layouts")
        if (member_number(layout, "jobs_per_second") > member_number(fastest, "jobs_per_second")) {
            fastest = layout;
            json_object_set_new(result, "fastest", json_integer((json_int_t)layout_index));
        }
    /* Layouts are in order of their cores. */
    foreach (layout, result, "layouts") {
        double rate = member_number(layout, "jobs_per_second");
        if (rate < AS_GOOD * member_number(fastest, "jobs_per_second"))
            continue;
        if (!chosen || (member_integer(layout, "cores") == member_integer(chosen, "cores") &&
                        rate > member_number(chosen, "jobs_per_second"))) {
            chosen = layout;
            json_object_set_new(result, "chosen", json_integer((json_int_t)layout_index));
        }
    }
}

/* The layouts take turns, back and forth, so that a drift in speed favours none of them. */
static int run_rounds(struct workload *workload, struct sweep_options options, json_t *result) {
    json_t *layouts = json_object_get(result, "layouts"), *samples = json_array();
    size_t count = json_array_size(layouts), turns = count * (size_t)options.rounds;
    while (json_array_size(samples) < count)
        json_array_append_new(samples, json_object());
    int status = EXIT_DONE;
    for (size_t turn = 0; status == EXIT_DONE && turn < turns; turn++) {
        size_t index = turn / count % 2 ? count - 1 - turn % count : turn % count;
        const json_t *layout = json_array_get(layouts, index);
        char *line = text_format("%zu/%zu  %s", turn + 1, turns, member_text(layout, "name"));
        if (isatty(STDERR_FILENO) && !output_is_quiet())
            print_status_line(line);
        free(line);
        status = run_turn(workload, layout, options, json_array_get(samples, index));
    }
    print_status_line(NULL);
    for (size_t i = 0; status == EXIT_DONE && i < count; i++)
        summarise(json_array_get(layouts, i), json_array_get(samples, i));
    json_decref(samples);
    return status;
}

/* On a busy machine more cores seem not to help, and a profile would keep that mistake. */
static void warn_if_busy(const json_t *plan, double spare, double seconds) {
    double cores = fmin(member_number(plan, "cores"), (double)sysconf(_SC_NPROCESSORS_ONLN));
    if (seconds > LEAST_TELLING_SECONDS && spare < LEAST_FREE_SHARE * cores * seconds)
        print_warning("other programs left only %.1f of the %.0f cores free; tune again when the "
                      "machine is idle",
                      spare / seconds, cores);
}

int sweep_run(struct workload *workload, struct sweep_options options, json_t **result) {
    json_t *plan;
    *result = NULL;
    int status = plan_fetch(&workload->arguments->pool, NULL, &plan);
    if (status != EXIT_DONE)
        return status;
    int64_t cores = member_integer(plan, "cores");
    int64_t samples = workload->form ? INT64_MAX : (int64_t)workload->work.dataset.sample_count;
    if (!options.jobs)
        options.jobs = samples < JOBS_PER_CORE * cores ? samples : JOBS_PER_CORE * cores;
    *result =
        json_pack("{so sI sI s[]}", "workload", json_from_text(workload->arguments->operands[0]),
                  "jobs", (json_int_t)options.jobs, "cores", (json_int_t)cores, "layouts");
    status = list_layouts(workload, cores, *result);
    double start = now_seconds(), spare_before = spare_seconds(plan);
    if (status == EXIT_DONE)
        status = run_rounds(workload, options, *result);
    if (status == EXIT_DONE) {
        warn_if_busy(plan, spare_seconds(plan) - spare_before, now_seconds() - start);
        choose(*result);
    }
    json_decref(plan);
    return status;
}
