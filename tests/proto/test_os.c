/* Either back end of os.h. Calls on other processes are tried on a grandchild, which is not ours to
 * wait for. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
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
    needs_linux_back_end("descriptors for processes");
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

static void a_process_without_a_descriptor_is_found_ended_though_nobody_reaps_it(void **state) {
    const struct family *family = *state;
    struct os_process process = {family->grandchild, -1};
    siginfo_t stopped;
    require(kill(family->child, SIGSTOP) == 0);
    require(waitid(P_PID, (id_t)family->child, &stopped, WSTOPPED) == 0);
    require(os_process_signal(&process, SIGKILL));
    for (int ms = 0; ms < PATIENCE_MS && !os_process_has_ended(&process); ms++)
        poll(NULL, 0, 1);
    bool has_ended = os_process_has_ended(&process), is_zombie = os_process_signal(&process, 0);
    require(kill(family->child, SIGCONT) == 0);
    assert_true(has_ended && is_zombie);
}

static void a_process_dies_with_its_parent(void **state) {
    const struct family *family = *state;
    char byte;
    assert_int_equal(kill(family->child, SIGKILL), 0);
    require(becomes_readable(family->answers));
    assert_int_equal(read(family->answers, &byte, 1), 0);
}

static void pinning_another_process_reaches_all_its_threads(void **state) {
    needs_linux_back_end("pinning");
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
    require(os_process_cpu_ns(family->grandchild, &busy_ns));
    require(os_process_cpu_ns(family->child, &waiting_ns));
    assert_true(busy_ns >= BUSY_NS);
    assert_true(waiting_ns < busy_ns);
    needs_linux_back_end("reports on processes");
    require(os_process_info(family->grandchild, &info));
    assert_int_equal(info.parent, family->child);
}

static bool is_readable(int descriptor) {
    return poll(&(struct pollfd){descriptor, POLLIN, 0}, 1, 0) == 1;
}

static void a_notifier_is_readable_just_while_its_socket_is_or_its_flag_is_raised(void **state) {
    (void)state;
    int ends[2];
    struct os_notifier notifier;
    require(os_socket_pair(ends) && os_notifier_open(&notifier, ends[0]));
    for (int round = 0; round < 50; round++) {
        char byte = 0;
        bool is_raised = round % 2;
        require(!is_readable(notifier.descriptor) && write(ends[1], &byte, 1) == 1);
        require(becomes_readable(notifier.descriptor));
        os_notifier_set(&notifier, false);
        require(is_readable(notifier.descriptor) && read(ends[0], &byte, 1) == 1);
        os_notifier_set(&notifier, is_raised);
        assert_int_equal(is_readable(notifier.descriptor), is_raised);
        os_notifier_set(&notifier, false);
    }
    shutdown(ends[0], SHUT_RDWR);
    os_notifier_close(&notifier);
    close(ends[0]);
    close(ends[1]);
}

/* The child closes every descriptor that the witness could use, forks, and exits. */
static void a_fork_witness_outwaits_a_daemon(void **state) {
    (void)state;
    int gate[2];
    require(pipe(gate) == 0 && prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
    struct os_fork_witness witness = os_fork_witness_open();
    pid_t child = fork();
    if (child == 0) {
        os_fork_witness_close(&witness);
        dup2(gate[0], STDIN_FILENO);
        os_close_from(STDERR_FILENO + 1);
        _exit(fork() == 0 && read(STDIN_FILENO, &(char){0}, 1) != 0);
    }
    os_fork_witness_arm(&witness);
    assert_int_equal(waitpid(child, NULL, 0), child);
    assert_false(os_fork_witness_is_gone(&witness));
    close(gate[1]);
    require(waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOWAIT) == 0);
    assert_true(os_fork_witness_is_gone(&witness));
    require(wait(NULL) > 0 && prctl(PR_SET_CHILD_SUBREAPER, 0) == 0);
    os_fork_witness_close(&witness);
    close(gate[0]);
}

static void private_memory_keeps_its_contents_as_it_grows_and_shrinks(void **state) {
    (void)state;
    const size_t sizes[] = {100000, 300000, 70000, 70001, 500000};
    char *base = NULL;
    size_t bytes = 0;
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; bytes = sizes[i++]) {
        require((base = os_private_resize(base, bytes, sizes[i])));
        for (size_t at = 0; at < bytes && at < sizes[i]; at++)
            require(base[at] == (char)(at % 101 + i));
        for (size_t at = 0; at < sizes[i]; at++)
            base[at] = (char)(at % 101 + i + 1);
    }
    munmap(base, bytes);
}

static void every_descriptor_is_close_on_exec(void **state) {
    (void)state;
    int made[] = {-1, -1, -1, -1, os_socket_open(), os_shared_create(1), os_memory_file("test")};
    require(os_socket_pair(&made[0]) && os_pipe_open(&made[2], true));
    for (size_t i = 0; i < sizeof made / sizeof *made; i++) {
        assert_int_equal(fcntl(made[i], F_GETFD), FD_CLOEXEC);
        close(made[i]);
    }
}

#define family_test(name) cmocka_unit_test_setup_teardown(name, start_family, end_family)

int main(void) {
    const struct CMUnitTest tests[] = {
        family_test(a_process_is_killed_and_awaited_through_its_descriptor),
        family_test(a_process_without_a_descriptor_is_found_ended_once_reaped),
        family_test(a_process_without_a_descriptor_is_found_ended_though_nobody_reaps_it),
        family_test(a_process_dies_with_its_parent),
        family_test(pinning_another_process_reaches_all_its_threads),
        family_test(a_process_shows_its_parent_and_its_cpu_time),
        cmocka_unit_test(a_notifier_is_readable_just_while_its_socket_is_or_its_flag_is_raised),
        cmocka_unit_test(a_fork_witness_outwaits_a_daemon),
        cmocka_unit_test(private_memory_keeps_its_contents_as_it_grows_and_shrinks),
        cmocka_unit_test(every_descriptor_is_close_on_exec),
    };
    return cmocka_run_group_tests_name("os", tests, NULL, NULL);
}
