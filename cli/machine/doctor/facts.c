#include "facts.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"
#include "loader_run.h"
#include "machine/files.h"
#include "machine/plans.h"
#include "machine/samples.h"
#include "machine/variables.h"
#include "member.h"
#include "output.h"
#include "peak.h"
#include "pool.h"
#include "proto/os.h"
#include "text.h"
#include "trial.h"

enum { GEMM_ROUNDS = 9, TIMING_ROUNDS = 15 };

/* An untuned BLAS takes a hundred times as long, and then gets fewer rounds. */
#define GEMM_MOST_SECONDS 2

static void record_variables(json_t *environment, const char *const *names) {
    for (; *names; names++)
        if (getenv(*names))
            json_object_set_new(environment, *names, json_from_text(getenv(*names)));
}

static json_t *describe_throttling(const json_t *quota) {
    if (!member_text(quota, "cgroup")[0])
        return json_null();
    struct os_throttling found = os_read_throttling(member_text(quota, "cgroup"));
    return json_pack("{sI sI}", "periods", (json_int_t)found.periods, "throttled_periods",
                     (json_int_t)found.throttled_periods);
}

/* How many physical cores the lanes can have: SMT siblings add nothing to a matrix product. */
static int64_t count_physical_cores(const json_t *plan) {
    int64_t count = 0, last_core = -1;
    foreach (cpu, json_object_get(plan, "topology"), "cpus") {
        bool is_used = plan_may_use(plan, member_integer(cpu, "cpu"));
        count += is_used && member_integer(cpu, "core") != last_core;
        last_core = is_used ? member_integer(cpu, "core") : last_core;
    }
    return count < member_integer(plan, "cores") ? count : member_integer(plan, "cores");
}

int record_machine(const corelane_pool_options *options, json_t *record) {
    json_t *plan;
    int status = plan_fetch(options, NULL, &plan);
    if (status != EXIT_DONE)
        return status;
    json_object_set_new(record, "plan", plan);
    char model[512] = "unknown";
    os_processor_model(model, sizeof model);
    json_object_set_new(record, "processor",
                        json_pack("{so ss sI}", "model", json_from_text(model), "isa",
                                  processor_isa(), "physical_cores",
                                  (json_int_t)count_physical_cores(plan)));
    json_t *environment = json_object();
    record_variables(environment, thread_count_variables);
    record_variables(environment, thread_binding_variables);
    record_variables(environment, (const char *const[]){"OPENBLAS_CORETYPE", "CORELANE_ISA", NULL});
    json_object_set_new(record, "environment", environment);
    json_object_set_new(record, "throttling", describe_throttling(json_object_get(plan, "quota")));
    return EXIT_DONE;
}

/* A pool of our own, with the trials that are to run in it. */
struct rig {
    corelane_pool *pool;
    struct trial trials[TRIAL_KINDS];
};

static int rig_open(corelane_pool_options options, int trial_count, struct rig *rig) {
    options.socket_path = "";
    int status = pool_open(&options, &rig->pool);
    for (int kind = 0; status == EXIT_DONE && kind < trial_count; kind++)
        status = trial_make(rig->pool, kind, &rig->trials[kind]);
    return status;
}

static void rig_close(struct rig *rig) {
    for (int kind = 0; kind < TRIAL_KINDS; kind++)
        trial_free(&rig->trials[kind]);
    pool_close(rig->pool);
}

static corelane_pool_options widened(corelane_pool_options options) {
    options.expected_jobs = 1;
    return options;
}

/* The first lane has the fastest kind of core, which both the peak and one thread should see. */
static int first_cpu(const json_t *plan) {
    const json_t *lane = json_array_get(json_object_get(plan, "workers"), 0);
    const json_t *cpu = json_array_get(json_object_get(lane, "cpus"), 0);
    return cpu ? (int)json_integer_value(cpu) : -1;
}

static double peak_on(int cpu) {
    struct os_set before, only = {{0}};
    os_set_add(&only, cpu);
    bool moves = cpu >= 0 && os_allowed_cpus(0, &before) && os_pin_thread(pthread_self(), &only);
    double peak = processor_peak_gflops();
    if (moves)
        os_pin_thread(pthread_self(), &before);
    return peak;
}

static void keep_best(json_t *object, const char *name, double value) {
    json_object_set_new(object, name, json_real(fmax(value, member_number(object, name))));
}

/* Other programs can only take speed away, so each figure is the best of its rounds. */
static int measure_gemm(const corelane_pool_options *options, const char *name, json_t *record) {
    int cpu = first_cpu(json_object_get(record, "plan"));
    char *cpus = text_format("%d", cpu);
    corelane_pool_options single = *options, narrow = *options;
    single.workers = single.threads_per_worker = narrow.threads_per_worker = 1;
    narrow.workers = 0;
    if (cpu >= 0) {
        single.cpus = cpus;
        single.cores = single.share_index = 0;
        single.share_count = 1;
    }
    const corelane_pool_options layouts[] = {single, widened(*options), narrow};
    static const char *const names[] = {"one_core_gflops", "wide_gflops", "narrow_gflops"};
    struct rig rigs[COUNT_OF(layouts)] = {0};
    int status = EXIT_DONE;
    for (size_t i = 0; status == EXIT_DONE && i < COUNT_OF(rigs); i++)
        status = rig_open(layouts[i], 1, &rigs[i]);
    json_t *gemm = json_object();
    double deadline = now_seconds() + GEMM_MOST_SECONDS;
    for (int round = 0; status == EXIT_DONE && round < GEMM_ROUNDS && now_seconds() < deadline;
         round++) {
        keep_best(gemm, "peak_gflops", peak_on(cpu));
        for (size_t i = 0; status == EXIT_DONE && i < COUNT_OF(rigs); i++) {
            double seconds;
            status = trial_time(&rigs[i].trials[TRIAL_BMM], &seconds);
            keep_best(gemm, names[i], rigs[i].trials[TRIAL_BMM].flop / seconds / 1e9);
        }
    }
    json_object_set_new(record, name, gemm);
    for (size_t i = 0; i < COUNT_OF(rigs); i++)
        rig_close(&rigs[i]);
    free(cpus);
    return status;
}

/* A result is right only if it is so in every pool that was asked. */
static int check_results(const corelane_pool_options *options, json_t *record) {
    struct rig wide = {0};
    int status = rig_open(widened(*options), TRIAL_KINDS, &wide);
    if (status == EXIT_DONE && !json_object_get(record, "worker") &&
        json_object_set_new(record, "worker", pool_report(wide.pool, CORELANE_REPORT_WORKER)) != 0)
        status = EXIT_FAILED;
    json_t *results = json_object_get(record, "results");
    for (int kind = 0; status == EXIT_DONE && kind < TRIAL_KINDS; kind++) {
        bool is_right;
        status = trial_check(&wide.trials[kind], &is_right);
        if (!json_is_false(json_object_get(results, trial_name(kind))))
            json_object_set_new(results, trial_name(kind), json_boolean(is_right));
    }
    rig_close(&wide);
    return status;
}

static int try_workers(const corelane_pool_options *options, const char *name, json_t *record) {
    int status = check_results(options, record);
    bool multiplies = json_is_true(json_object_get(json_object_get(record, "results"), "bmm"));
    return status == EXIT_DONE && multiplies ? measure_gemm(options, name, record) : status;
}

int record_workers(const corelane_pool_options *options, json_t *record) {
    json_object_set_new(record, "results", json_object());
    int status = try_workers(options, "gemm", record);
    const json_t *blas = json_object_get(json_object_get(record, "worker"), "blas");
    if (status != EXIT_DONE || !member_is(blas, "large_products", "corelane"))
        return status;
    /* The library has not been tried yet. Below AVX-512, workers leave these products to it. */
    const json_t *isa = json_object_get(json_object_get(record, "environment"), "CORELANE_ISA");
    setenv("CORELANE_ISA", "avx2", true);
    status = try_workers(options, "blas_gemm", record);
    if (isa)
        setenv("CORELANE_ISA", json_string_value(isa), true);
    else
        unsetenv("CORELANE_ISA");
    return status;
}

static int time_trials(const struct rig *rig, json_t *timings) {
    int status = EXIT_DONE;
    for (int kind = 0; status == EXIT_DONE && kind < TRIAL_KINDS; kind++) {
        double seconds;
        status = trial_time(&rig->trials[kind], &seconds);
        samples_add(timings, trial_name(kind), seconds);
    }
    return status;
}

/* The work takes turns, so that each timing's samples span the whole time and show how the machine
 * drifts. The first round only warms up. */
int record_timings(const corelane_pool_options *options, json_t *record) {
    json_t *timings = json_object();
    json_object_set_new(record, "timings", timings);
    char *folder = scratch_make();
    struct rig wide = {0};
    int status = folder ? rig_open(widened(*options), TRIAL_KINDS, &wide) : EXIT_FAILED;
    if (status == EXIT_DONE)
        status = loader_write_scans(wide.pool, folder);
    if (status == EXIT_DONE)
        status = time_trials(&wide, timings);
    json_object_clear(timings);
    for (int round = 0; status == EXIT_DONE && round < TIMING_ROUNDS; round++) {
        status = time_trials(&wide, timings);
        if (status == EXIT_DONE)
            status = loader_time_run(options, folder, timings);
    }
    rig_close(&wide);
    scratch_remove(folder);
    return status;
}
