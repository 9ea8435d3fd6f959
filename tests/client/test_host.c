/* The library is a good guest, whatever the host does with signals, descriptors and fork. */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/client/rig.h"

static void run_in_child(void (*host)(void)) {
    pid_t child = fork();
    if (child == 0) {
        setenv("CMOCKA_TEST_ABORT", "1", true);
        host();
        _exit(0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static bool has_descriptor_of(pid_t pid, const char *path) {
    for (int descriptor = 0; descriptor < 256; descriptor++) {
        char link[64], target[512] = "";
        snprintf(link, sizeof link, "/proc/%d/fd/%d", (int)pid, descriptor);
        if (readlink(link, target, sizeof target - 1) > 0 && strstr(target, strrchr(path, '/')))
            return true;
    }
    return false;
}

/* One worker is idle, one computes and one is blocked. A child of the host keeps its socket open.
 */
static void host_three_workers(int report, const char *private_path) {
    int private = open(private_path, O_CREAT | O_RDWR, 0600);
    require(private >= 0 && dup2(private, 0) == 0 && dup2(private, 100) == 100);
    corelane_pool *pool = open_pool(.workers = 3, .threads_per_worker = 1, .oversubscribe = true);
    corelane_tensor *a = random_tensor(pool, 1, SHAPE(1500, 1500));
    submit_next(pool, NULL, NULL, PARAMS(corelane_text("gate", "/never")));
    corelane_tensor *x = a;
    for (int i = 0; i < 200; i++)
        require(corelane_job_output(submit(pool, "solve", a, x, NO_PARAMS), NULL, &x, NULL) == 0);
    await_status(pool, "clients.0.running", 2);
    pid_t pids[] = {(pid_t)status_at(pool, "pid"), worker_pid(pool, 0), worker_pid(pool, 1),
                    worker_pid(pool, 2), fork()};
    if (pids[4] != 0)
        require(write(report, pids, sizeof pids) == sizeof pids);
    pause();
}

static void all_processes_follow_a_killed_host_and_hold_none_of_its_descriptors(void **state) {
    (void)state;
    const char *private_path = temp_path("private");
    int report[2];
    require(pipe(report) == 0);
    pid_t host = fork(), pids[5];
    if (host == 0) {
        setenv("CMOCKA_TEST_ABORT", "1", true);
        host_three_workers(report[1], private_path);
    }
    close(report[1]);
    require(read(report[0], pids, sizeof pids) == sizeof pids);
    close(report[0]);
    require(has_descriptor_of(host, private_path));
    for (size_t i = 0; i < 4; i++)
        require(!has_descriptor_of(pids[i], private_path));
    kill(host, SIGKILL);
    int waited_ms = 0;
    for (size_t i = 0; i < 4; i++)
        for (; is_running(pids[i]) && waited_ms < 2000; waited_ms++)
            sleep_ms(1);
    kill(pids[4], SIGKILL);
    require(waited_ms < 2000);
    while (wait(NULL) > 0)
        continue;
}

static void on_signal(int number) {
    (void)number;
}

static void host_with_odd_settings(void) {
    const int numbers[] = {SIGCHLD, SIGINT, SIGPIPE};
    void (*const handlers[])(int) = {SIG_IGN, on_signal, SIG_DFL};
    sigset_t blocked, still_blocked;
    cpu_set_t cpus, still_cpus;
    for (size_t i = 0; i < 3; i++)
        signal(numbers[i], handlers[i]);
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTERM);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    sched_getaffinity(0, sizeof cpus, &cpus);
    setenv("OMP_NUM_THREADS", "7", true);
    close(0);
    close(1);

    corelane_pool *pool = open_pool();
    corelane_job *job = submit_next(
        pool, NULL, NULL,
        PARAMS(corelane_integer("signal", SIGTERM), corelane_text("once", temp_path("odd"))));
    assert_int_equal(stats_of(job).attempts, 2);
    assert_int_equal(take_byte(job), 1);
    require(fcntl(0, F_GETFD) < 0 && fcntl(1, F_GETFD) < 0);
    assert_int_equal(count_entries("/proc/self/task"), 1);
    /* Writing to a dead coordinator raises no SIGPIPE. */
    pid_t coordinator = (pid_t)status_at(pool, "pid");
    kill(coordinator, SIGKILL);
    while (is_running(coordinator))
        sleep_ms(1);
    expect_failure(submit_next(pool, NULL, NULL, NO_PARAMS), CORELANE_CLOSED, "coordinator");
    corelane_pool_close(pool);

    for (size_t i = 0; i < 3; i++)
        require(signal(numbers[i], SIG_DFL) == handlers[i]);
    sigprocmask(SIG_SETMASK, NULL, &still_blocked);
    require(sigismember(&still_blocked, SIGTERM) && !sigismember(&still_blocked, SIGINT));
    sched_getaffinity(0, sizeof still_cpus, &still_cpus);
    require(CPU_EQUAL(&cpus, &still_cpus));
    assert_string_equal(getenv("OMP_NUM_THREADS"), "7");
}

static void the_hosts_signals_affinity_and_environment_never_change(void **state) {
    (void)state;
    run_in_child(host_with_odd_settings);
    while (wait(NULL) > 0)
        continue;
}

static corelane_pool *parents_pool;
static corelane_job *parents_job;

static void use_the_parents_pool(void) {
    corelane_error err;
    corelane_tensor *tensor;
    assert_fails(corelane_job_wait(parents_job, -1, &err), CORELANE_CLOSED, "forked");
    assert_fails(corelane_tensor_create(parents_pool, CORELANE_UINT8, SHAPE(1), &tensor, &err),
                 CORELANE_CLOSED, "forked");
    corelane_job_cancel(parents_job);
    corelane_job_release(parents_job);
    corelane_pool_close(parents_pool);
    corelane_pool *own = open_pool();
    assert_int_equal(take_byte(submit_next(own, NULL, NULL, NO_PARAMS)), 1);
    corelane_pool_close(own);
}

static void a_forked_child_gets_an_error_and_harms_nothing(void **state) {
    (void)state;
    const char *gate = temp_path("fork");
    parents_pool = open_pool();
    parents_job = submit_next(parents_pool, NULL, NULL, PARAMS(corelane_text("gate", gate)));
    run_in_child(use_the_parents_pool);
    touch(gate);
    assert_int_equal(take_byte(parents_job), 1);
    corelane_pool_close(parents_pool);
}

static void a_solve_is_a_workers_first_blas_call_and_a_new_workers_too(void **state) {
    (void)state;
    corelane_pool *pool = open_pool(.workers = 1);
    corelane_tensor *a = random_tensor(pool, 1, SHAPE(200, 200));
    for (int life = 0; life < 2; life++) {
        corelane_tensor *identity = take_result(submit(pool, "solve", a, a, NO_PARAMS));
        const float *values = corelane_tensor_data(identity);
        for (int i = 0; i < 200 * 200; i++)
            assert_near(values[i], i % 201 == 0, 1e-2);
        corelane_tensor_release(identity);
        kill(worker_pid(pool, 0), SIGKILL);
    }
    corelane_tensor_release(a);
    corelane_pool_close(pool);
}

int main(void) {
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_processes_follow_a_killed_host_and_hold_none_of_its_descriptors),
        cmocka_unit_test(the_hosts_signals_affinity_and_environment_never_change),
        cmocka_unit_test(a_forked_child_gets_an_error_and_harms_nothing),
        cmocka_unit_test(a_solve_is_a_workers_first_blas_call_and_a_new_workers_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
