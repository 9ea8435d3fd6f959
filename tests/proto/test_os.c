/* The calls on other processes, tried on a grandchild, which is not ours to wait for. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proto/clock.h"
#include "proto/os.h"
#include "tests/support/check.h"

#define PATIENCE_MS 20000
#define BUSY_NS (30 * NS_PER_MS)

struct family {
    pid_t child, grandchild;
    int requests, answers; /* the grandchild answers each byte with its second thread's CPUs */
};

static void *answer_requests(void *argument) {
    const int *ends = argument;
    struct os_set cpus;
    for (char request; read(ends[0], &request, 1) == 1 && os_allowed_cpus(0, &cpus);)
        if (write(ends[1], &cpus, sizeof cpus) != sizeof cpus)
            break;
    _exit(0);
}

static void live_as_grandchild(int requests, int answers) {
    os_die_with_parent(NULL);
    struct timespec used = {0};
    while (used.tv_sec == 0 && used.tv_nsec < (long)BUSY_NS)
        clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    pthread_t thread;
    pid_t pid = getpid();
    if (pthread_create(&thread, NULL, answer_requests, (int[]){requests, answers}) == 0 &&
        write(answers, &pid, sizeof pid) == sizeof pid)
        pause();
    _exit(1);
}

static int start_family(void **state) {
    static struct family family;
    int down[2], up[2];
    require(pipe(down) == 0 && pipe(up) == 0);
    family = (struct family){.child = fork(), .requests = down[1], .answers = up[0]};
    if (family.child == 0) {
        close(down[1]);
        if (fork() == 0)
            live_as_grandchild(down[0], up[1]);
        _exit(wait(NULL) < 0);
    }
    close(down[0]);
    close(up[1]);
    require(read(family.answers, &family.grandchild, sizeof(pid_t)) == sizeof(pid_t));
    *state = &family;
    return 0;
}

static int end_family(void **state) {
    const struct family *family = *state;
    close(family->requests);
    close(family->answers);
    return waitpid(family->child, NULL, 0) != family->child;
}

static bool becomes_readable(int descriptor) {
    return poll(&(struct pollfd){descriptor, POLLIN, 0}, 1, PATIENCE_MS) == 1;
}

static void a_process_is_killed_and_awaited_through_its_descriptor(void **state) {
    struct os_process process = os_process_open(((struct family *)*state)->grandchild);
    if (process.descriptor < 0)
        skip();
    assert_false(os_process_has_ended(&process));
    assert_true(os_process_signal(&process, SIGKILL));
    assert_true(becomes_readable(process.descriptor));
    assert_true(os_process_has_ended(&process));
    os_process_close(&process);
    assert_false(os_process_signal(&process, 0));
    assert_int_equal(errno, ESRCH);
}

static void a_process_without_a_descriptor_is_found_ended_once_reaped(void **state) {
    const struct family *family = *state;
    struct os_process process = {family->grandchild, -1};
    assert_false(os_process_has_ended(&process));
    assert_true(os_process_signal(&process, SIGKILL));
    siginfo_t reaper;
    assert_int_equal(waitid(P_PID, (id_t)family->child, &reaper, WEXITED | WNOWAIT), 0);
    assert_true(os_process_has_ended(&process));
}

static void a_process_dies_with_its_parent(void **state) {
    const struct family *family = *state;
    char byte;
    assert_int_equal(kill(family->child, SIGKILL), 0);
    require(becomes_readable(family->answers));
    assert_int_equal(read(family->answers, &byte, 1), 0);
}

static void pinning_another_process_reaches_all_its_threads(void **state) {
    const struct family *family = *state;
    struct os_set allowed, only = {{0}}, first_thread, second_thread;
    require(os_allowed_cpus(0, &allowed));
    if (os_set_count(&allowed) < 2)
        skip();
    int cpu = OS_SET_CAPACITY - 1;
    while (!os_set_has(&allowed, cpu))
        cpu--;
    os_set_add(&only, cpu);
    assert_true(os_pin_process(family->grandchild, &only));
    require(os_allowed_cpus(family->grandchild, &first_thread));
    require(write(family->requests, "?", 1) == 1);
    require(read(family->answers, &second_thread, sizeof only) == sizeof only);
    assert_memory_equal(&first_thread, &only, sizeof only);
    assert_memory_equal(&second_thread, &only, sizeof only);
}

static void a_process_shows_its_parent_and_its_cpu_time(void **state) {
    const struct family *family = *state;
    struct os_process_info info;
    uint64_t busy_ns, waiting_ns;
    require(os_process_info(family->grandchild, &info));
    require(os_process_cpu_ns(family->grandchild, &busy_ns));
    require(os_process_cpu_ns(family->child, &waiting_ns));
    assert_int_equal(info.parent, family->child);
    assert_true(busy_ns >= BUSY_NS);
    assert_true(waiting_ns < busy_ns);
}

#define family_test(name) cmocka_unit_test_setup_teardown(name, start_family, end_family)

int main(void) {
    const struct CMUnitTest tests[] = {
        family_test(a_process_is_killed_and_awaited_through_its_descriptor),
        family_test(a_process_without_a_descriptor_is_found_ended_once_reaped),
        family_test(a_process_dies_with_its_parent),
        family_test(pinning_another_process_reaches_all_its_threads),
        family_test(a_process_shows_its_parent_and_its_cpu_time),
    };
    return cmocka_run_group_tests_name("os", tests, NULL, NULL);
}
