/* Workers and coordinators that die, or cannot start. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/client/rig.h"

static void a_worker_killed_in_job_3_of_10_loses_nothing(void **state) {
    (void)state;
    corelane_pool *pool = open_pool();
    corelane_job *jobs[10];
    for (int i = 0; i < 10; i++)
        jobs[i] = submit_next(pool, i ? jobs[i - 1] : NULL, NULL,
                              PARAMS(corelane_integer("bytes", 100000),
                                     corelane_integer("signal", i == 2 ? SIGKILL : 0),
                                     corelane_text("once", temp_path(i == 2 ? "third" : "other"))));
    for (int i = 0; i < 10; i++) {
        assert_int_equal(stats_of(jobs[i]).attempts, i == 2 ? 2 : 1);
        assert_int_equal(take_byte(jobs[i]), i + 1);
    }
    require(has_warning(pool, "died of signal 9"));
    corelane_pool_close(pool);
}

static void a_job_that_always_kills_its_worker_fails_alone(void **state) {
    (void)state;
    corelane_error err;
    corelane_pool *pool = open_pool(.workers = 1, .threads_per_worker = 1);
    corelane_tensor *x = random_tensor(pool, 1, SHAPE(2, 3)), *file;
    const char *path = temp_path("poison.npy");
    assert_ok(corelane_tensor_save(pool, x, path, &err));
    assert_ok(corelane_tensor_file(&path, 1, NO_PARAMS, &file, &err));
    corelane_job *jobs[20], *on_file = NULL, *on_memory = NULL;
    for (int i = 0; i < 20; i++) {
        jobs[i] = submit_next(pool, NULL, NULL, NO_PARAMS);
        if (i == 5)
            on_file =
                submit(pool, "test.next", file, NULL,
                       PARAMS(corelane_integer("signal", SIGTERM), corelane_text("says", "bye")));
        if (i == 9)
            on_memory = submit(pool, "test.next", x, NULL, PARAMS(corelane_integer("signal", 9)));
    }
    char expected[512];
    snprintf(expected, sizeof expected,
             "test.next on %s: its worker died of signal 15 (Terminated) after printing: bye "
             "(attempts: 3)",
             path);
    expect_failure(on_file, CORELANE_CRASHED, expected);
    expect_failure(on_memory, CORELANE_CRASHED, "test.next on a float32 tensor of shape (2, 3)");
    for (int i = 0; i < 20; i++)
        assert_int_equal(take_byte(jobs[i]), 1);
    corelane_tensor_release(x);
    corelane_tensor_release(file);
    corelane_pool_close(pool);
}

/* A split zoom feeds a sigmoid, and both feed a sum. */
static corelane_job *submit_graph(corelane_pool *pool, corelane_tensor *volume) {
    corelane_error err;
    corelane_tensor *zoomed, *squashed;
    corelane_job *zoom =
        submit(pool, "zoom", volume, NULL,
               PARAMS(corelane_number("zoom", 1.5), corelane_bool("keep_size", false)));
    assert_ok(corelane_job_output(zoom, NULL, &zoomed, &err));
    corelane_job *sigmoid = submit(pool, "sigmoid", zoomed, NULL, NO_PARAMS);
    assert_ok(corelane_job_output(sigmoid, NULL, &squashed, &err));
    corelane_job *sum = submit(pool, "add", zoomed, squashed, NO_PARAMS);
    corelane_tensor_release(zoomed);
    corelane_tensor_release(squashed);
    corelane_job_release(zoom);
    corelane_job_release(sigmoid);
    return sum;
}

static void two_hundred_random_kills_change_no_byte_and_leave_nothing(void **state) {
    (void)state;
    enum { VOLUMES = 3, KILLS = 200 };
    int descriptors = count_entries("/proc/self/fd");
    corelane_pool *pool = open_pool(.max_attempts = 1000);
    corelane_tensor *volumes[VOLUMES], *clean[VOLUMES];
    for (int i = 0; i < VOLUMES; i++) {
        volumes[i] = random_tensor(pool, (uint64_t)i, SHAPE(1, 60 + i, 64, 64));
        clean[i] = take_result(submit_graph(pool, volumes[i]));
    }
    char folder[64];
    snprintf(folder, sizeof folder, "/proc/%d/fd", (int)status_at(pool, "pid"));
    int coordinator_descriptors = count_entries(folder);
    double held_bytes = status_at(pool, "memory.tensor_bytes");
    uint64_t seed = 3;
    for (int kills = 0; kills < KILLS;) {
        corelane_job *jobs[VOLUMES];
        for (int i = 0; i < VOLUMES; i++)
            jobs[i] = submit_graph(pool, volumes[i]);
        for (int64_t shots = 1 + random_below(&seed, 3); shots > 0 && kills < KILLS; shots--) {
            usleep((useconds_t)random_below(&seed, 4000));
            pid_t victim = worker_pid(pool, (int)random_below(&seed, 2));
            if (victim <= 0 || kill(victim, SIGKILL) != 0)
                continue;
            kills++;
            while (kill(victim, 0) == 0)
                usleep(100);
        }
        for (int i = 0; i < VOLUMES; i++) {
            corelane_tensor *result = take_result(jobs[i]);
            assert_same_tensor(result, clean[i]);
            corelane_tensor_release(result);
        }
    }
    await_status(pool, "memory.tensor_bytes", held_bytes);
    assert_near(status_at(pool, "workers.0.restarts") + status_at(pool, "workers.1.restarts"),
                KILLS, 0);
    json_t *counters = report_of(pool, CORELANE_REPORT_COUNTERS);
    require(json_at(counters, "jobs.retries") > 0);
    json_decref(counters);
    assert_int_equal(count_entries(folder), coordinator_descriptors);
    for (int i = 0; i < VOLUMES; i++) {
        corelane_tensor_release(volumes[i]);
        corelane_tensor_release(clean[i]);
    }
    corelane_pool_close(pool);
    assert_int_equal(count_entries("/proc/self/fd"), descriptors);
    await_no_children();
}

static void a_dead_coordinator_is_an_error_and_results_stay_readable(void **state) {
    (void)state;
    corelane_error err;
    corelane_pool *pool = open_pool();
    corelane_tensor *done =
        take_result(submit_next(pool, NULL, NULL, PARAMS(corelane_integer("bytes", MIB))));
    corelane_job *stuck = submit_next(pool, NULL, NULL, PARAMS(corelane_text("gate", "/never")));
    pid_t workers[] = {worker_pid(pool, 0), worker_pid(pool, 1)};
    kill((pid_t)status_at(pool, "pid"), SIGKILL);
    expect_failure(stuck, CORELANE_CLOSED, "coordinator died of signal 9");
    assert_fails(corelane_submit(pool, "sigmoid", &done, 1, NO_PARAMS, NULL, NULL, &err),
                 CORELANE_CLOSED, "signal 9");
    for (size_t i = 0; i < 2; i++)
        assert_int_equal(waitpid(workers[i], NULL, 0), workers[i]);
    corelane_pool_close(pool);
    assert_int_equal(((const uint8_t *)corelane_tensor_data(done))[MIB - 1], 1);
    corelane_tensor_release(done);
}

static void expect_no_pool(corelane_pool_options options, corelane_status status,
                           const char *text) {
    corelane_error err;
    corelane_pool *pool;
    options = pool_options(options);
    assert_fails(corelane_pool_open(&options, &pool, &err), status, text);
    require(!pool);
    await_no_children();
}

static void a_worker_that_cannot_start_says_why(void **state) {
    (void)state;
    expect_no_pool(
        (corelane_pool_options){.plugins = (const char *[]){"gone.so"}, .plugin_count = 1},
        CORELANE_INVALID, "cannot load the plug-in ./gone.so");
    const char *settings[][3] = {
        {"CORELANE_WORKER", "/gone", "cannot run /gone"},
        {"CORELANE_WORKER", "/bin/false", "a worker cannot start: exited with status 1"},
        {"CORELANE_COORDINATOR", "/gone", "cannot start /gone"},
    };
    for (size_t i = 0; i < 3; i++) {
        setenv(settings[i][0], settings[i][1], true);
        expect_no_pool((corelane_pool_options){0}, CORELANE_SYSTEM, settings[i][2]);
        unsetenv(settings[i][0]);
    }
}

static void jobs_fail_once_no_worker_can_be_replaced(void **state) {
    (void)state;
    const char *link = temp_path("vanishing.so");
    require(symlink(TEST_PLUGIN, link) == 0);
    corelane_pool *pool = open_pool(.plugins = &link, .plugin_count = 1);
    unlink(link);
    expect_failure(submit_next(pool, NULL, NULL, PARAMS(corelane_integer("signal", SIGKILL))),
                   CORELANE_SYSTEM, "no worker can start: cannot load the plug-in");
    require(has_warning(pool, "a worker cannot start"));
    require(!has_warning(pool, "a worker cannot start"));
    corelane_pool_close(pool);
}

int main(void) {
    prctl(PR_SET_CHILD_SUBREAPER, 1); /* so that a process that is left behind shows */
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_worker_killed_in_job_3_of_10_loses_nothing),
        cmocka_unit_test(a_job_that_always_kills_its_worker_fails_alone),
        cmocka_unit_test(two_hundred_random_kills_change_no_byte_and_leave_nothing),
        cmocka_unit_test(a_dead_coordinator_is_an_error_and_results_stay_readable),
        cmocka_unit_test(a_worker_that_cannot_start_says_why),
        cmocka_unit_test(jobs_fail_once_no_worker_can_be_replaced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
