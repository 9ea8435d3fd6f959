/* Where a pool's threads sit and how much they run, as /proc tells it. */
#include <dirent.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "tests/client/rig.h"

#define MAX_THREADS 1024

struct threads {
    int count;
    pid_t ids[MAX_THREADS];
};

static struct threads threads_of(pid_t pid) {
    char folder[32];
    snprintf(folder, sizeof folder, "/proc/%d/task", (int)pid);
    DIR *entries = opendir(folder);
    require(entries);
    struct threads threads = {0};
    for (const struct dirent *entry; (entry = readdir(entries)) && threads.count < MAX_THREADS;)
        if (entry->d_name[0] != '.')
            threads.ids[threads.count++] = (pid_t)strtol(entry->d_name, NULL, 10);
    closedir(entries);
    return threads;
}

/* With the portable back end, a worker's second thread only watches its parent. */
static struct threads computing_threads_of(pid_t worker) {
    struct threads threads = threads_of(worker);
    if (is_portable_build())
        threads.ids[1] = threads.ids[--threads.count];
    return threads;
}

static double process_seconds(pid_t pid) {
    clockid_t clock;
    struct timespec used;
    require(clock_getcpuclockid(pid, &clock) == 0 && clock_gettime(clock, &used) == 0);
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

static double pool_seconds(const pid_t *pids, int count) {
    double seconds = 0;
    for (int i = 0; i < count; i++)
        seconds += process_seconds(pids[i]);
    return seconds;
}

static double thread_ticks(pid_t pid, pid_t thread) {
    char path[64], line[1024], *at = line;
    snprintf(path, sizeof path, "/proc/%d/task/%d/stat", (int)pid, (int)thread);
    FILE *file = fopen(path, "r");
    require(file && fgets(line, sizeof line, file));
    fclose(file);
    for (int field = 1; field < 14; field++) /* on to utime */
        at += strcspn(at, " ") + 1;
    return strtod(at, NULL);
}

static int allowed_cores(void) {
    corelane_pool *pool = open_pool(.workers = 1);
    int cores = corelane_pool_threads(pool);
    corelane_pool_close(pool);
    return cores;
}

static void check_placement(corelane_pool *pool) {
    json_t *plan = report_of(pool, CORELANE_REPORT_PLAN);
    cpu_set_t allowed, taken;
    sched_getaffinity(0, sizeof allowed, &allowed);
    CPU_ZERO(&taken);
    for (int lane = 0; lane < corelane_pool_workers(pool); lane++) {
        json_t *planned = json_array_get(json_object_get(plan, "workers"), (size_t)lane);
        json_t *cpus = json_object_get(planned, "cpus");
        cpu_set_t own, actual, common;
        CPU_ZERO(&own);
        for (size_t i = 0; i < json_array_size(cpus); i++)
            CPU_SET((size_t)json_integer_value(json_array_get(cpus, i)), &own);
        CPU_AND(&common, &own, &taken);
        assert_int_equal(CPU_COUNT(&common), 0);
        CPU_OR(&taken, &taken, &own);
        CPU_AND(&own, json_array_size(cpus) ? &own : &allowed, &allowed);
        struct threads threads = computing_threads_of(worker_pid(pool, lane));
        assert_int_equal(threads.count, json_at(planned, "threads"));
        for (int i = 0; i < threads.count; i++) {
            require(sched_getaffinity(threads.ids[i], sizeof actual, &actual) == 0);
            CPU_AND(&common, &actual, &own);
            require(CPU_EQUAL(&common, &actual));
        }
    }
    json_decref(plan);
}

static void threads_sit_on_their_planned_cpus_whatever_the_environment_says(void **state) {
    (void)state;
    setenv("OPENBLAS_NUM_THREADS", "64", true);
    setenv("OMP_NUM_THREADS", "64", true);
    setenv("OMP_PROC_BIND", "close", true);
    int cores = allowed_cores(), layouts[] = {cores, 1};
    for (size_t i = 0; i < 2; i++) {
        corelane_pool *pool = open_pool(.workers = layouts[i]);
        corelane_tensor *a = random_tensor(pool, 1, SHAPE(8, 500, 500));
        corelane_job *job = submit(pool, "bmm", a, a, NO_PARAMS);
        do
            check_placement(pool);
        while (corelane_job_wait(job, 2, NULL) == CORELANE_AGAIN);
        check_placement(pool);
        corelane_tensor_release(take_result(job));
        corelane_tensor_release(a);
        assert_int_equal(threads_of((pid_t)status_at(pool, "pid")).count, 1);
        corelane_pool_close(pool);
    }
}

static void an_inherited_mask_of_one_cpu_is_kept_and_warned_of(void **state) {
    (void)state;
    if (allowed_cores() < 2)
        skip();
    cpu_set_t usual, one;
    sched_getaffinity(0, sizeof usual, &usual);
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    corelane_pool *pool = open_pool(.workers = 1);
    assert_int_equal(corelane_pool_threads(pool), 1);
    check_placement(pool);
    sched_setaffinity(0, sizeof usual, &usual);
    require(has_warning(pool, "mask"));
    corelane_pool_close(pool);
}

static void one_granted_core_is_all_that_is_used(void **state) {
    (void)state;
    corelane_pool *pool = open_pool(.cores = 1);
    assert_int_equal(corelane_pool_threads(pool), 1);
    corelane_tensor *a = random_tensor(pool, 1, SHAPE(4, 1000, 1000));
    pid_t pids[] = {(pid_t)status_at(pool, "pid"), worker_pid(pool, 0)};
    double before = pool_seconds(pids, 2);
    corelane_job *job = submit(pool, "bmm", a, a, NO_PARAMS);
    double run_seconds = (double)stats_of(job).run_ns / 1e9;
    require(pool_seconds(pids, 2) - before < 1.1 * run_seconds + 0.01);
    assert_int_equal(computing_threads_of(pids[1]).count, 1);
    corelane_job_release(job);
    corelane_tensor_release(a);
    corelane_pool_close(pool);
}

static void one_large_product_works_every_thread_and_an_idle_pool_works_none(void **state) {
    (void)state;
    corelane_pool *pool = open_pool(.workers = 1);
    corelane_tensor *a = random_tensor(pool, 1, SHAPE(2000, 2000));
    pid_t pids[] = {(pid_t)status_at(pool, "pid"), worker_pid(pool, 0)};
    struct threads threads = computing_threads_of(pids[1]);
    while (process_seconds(pids[1]) < 0.25 * threads.count)
        corelane_tensor_release(take_result(submit(pool, "bmm", a, a, NO_PARAMS)));
    double total = 0;
    for (int i = 0; i < threads.count; i++)
        total += thread_ticks(pids[1], threads.ids[i]);
    for (int i = 0; i < threads.count; i++)
        require(thread_ticks(pids[1], threads.ids[i]) > total / threads.count / 3);
    sleep_ms(100);
    double before = pool_seconds(pids, 2);
    sleep_ms(300);
    require(pool_seconds(pids, 2) - before < 0.001);
    corelane_tensor_release(a);
    corelane_pool_close(pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_sit_on_their_planned_cpus_whatever_the_environment_says),
        cmocka_unit_test(an_inherited_mask_of_one_cpu_is_kept_and_warned_of),
        cmocka_unit_test(one_granted_core_is_all_that_is_used),
        cmocka_unit_test(one_large_product_works_every_thread_and_an_idle_pool_works_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
