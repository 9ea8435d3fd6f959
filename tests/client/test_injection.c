/* Fails the Nth allocation, spawn or write of each process, for every N that the scenario reaches.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/client/rig.h"

#define WHOLE_FILE_BYTES (128 + 40 * 40 * 4)

static const char *folder, *output, *marker, *log_path;

struct outcome {
    int status;
    bool was_injected;
    char printed[2048];
};

static void start_scenario(const char *program, const char *kind, int at, const char *layout) {
    char number[16];
    snprintf(number, sizeof number, "%d", at);
    const char *variables[][2] = {{"LD_PRELOAD", INJECT_LIBRARY},
                                  {"FAIL_PROGRAM", program},
                                  {"FAIL_KIND", kind},
                                  {"FAIL_AT", number},
                                  {"FAIL_MARKER", marker},
                                  {"MALLOC_PERTURB_", "165"}};
    for (size_t i = 0; i < 6; i++)
        setenv(variables[i][0], variables[i][1], true);
    alarm(PATIENCE_MS / 1000);
    if (freopen(log_path, "w", stdout))
        execl(SCENARIO_PROGRAM, SCENARIO_PROGRAM, output, layout, NULL);
    _exit(127);
}

static struct outcome play(const char *program, const char *kind, int at, const char *layout) {
    struct outcome outcome = {0};
    pid_t child = fork();
    if (child == 0)
        start_scenario(program, kind, at, layout);
    require(waitpid(child, &outcome.status, 0) == child);
    await_no_children();
    FILE *log = fopen(log_path, "r");
    require(log);
    outcome.printed[fread(outcome.printed, 1, sizeof outcome.printed - 1, log)] = '\0';
    fclose(log);
    /* A helper that is killed by a fault of its own is reported, but that is no clean error. */
    if (!WIFEXITED(outcome.status) || WEXITSTATUS(outcome.status) > 1 ||
        strstr(outcome.printed, "signal 11") || strstr(outcome.printed, "signal 6"))
        fail_test("%s %d of %s: status %#x, %s", kind, at, program, outcome.status,
                  outcome.printed);
    struct stat file;
    if (stat(output, &file) == 0)
        assert_int_equal(file.st_size, WHOLE_FILE_BYTES);
    unlink(output);
    assert_int_equal(count_entries(folder), 0);
    outcome.was_injected = unlink(marker) == 0;
    return outcome;
}

static void every_failure_of(const char *kind) {
    const char *programs[] = {"corelane-scenario", "corelane-coordinator", "corelane-worker"};
    for (size_t i = 0; i < 3; i++) {
        int at = 1;
        struct outcome outcome;
        while ((outcome = play(programs[i], kind, at, "wide")).was_injected)
            at++;
        assert_int_equal(outcome.status, 0);
        require(at > 1);
        print_message("%s: %d failures of the kind '%s'\n", programs[i], at - 1, kind);
    }
}

static void a_failed_allocation_is_a_clean_error(void **state) {
    (void)state;
    every_failure_of("allocate");
}

static void a_failed_spawn_is_a_clean_error(void **state) {
    (void)state;
    every_failure_of("spawn");
    require(strstr(play("corelane-worker", "spawn", 1, "wide").printed, "thread"));
    require(strstr(play("corelane-scenario", "spawn", 2, "wide").printed, "cannot start"));
}

static void a_failed_write_is_a_clean_error(void **state) {
    (void)state;
    every_failure_of("write");
}

static void a_failed_bind_is_one_warning(void **state) {
    (void)state;
    needs_linux_back_end("pinning");
    char *text;
    corelane_pool_options options = {sizeof options, 2, 1, .oversubscribe = true};
    require(corelane_plan(&options, NULL, &text, NULL) == CORELANE_OK);
    bool is_pinned = strstr(text, "\"pinned\":true");
    corelane_free(text);
    if (!is_pinned)
        skip();
    struct outcome outcome = play("corelane-worker", "bind", 1, "narrow");
    assert_int_equal(outcome.status, 0);
    const char *first = strstr(outcome.printed, "cannot bind");
    require(first && !strstr(first + 1, "cannot bind"));
}

int main(void) {
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    mkdir(folder = temp_path("out"), 0700);
    output = temp_path("out/flipped.npy");
    marker = temp_path("marker");
    log_path = temp_path("log");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failed_allocation_is_a_clean_error),
        cmocka_unit_test(a_failed_spawn_is_a_clean_error),
        cmocka_unit_test(a_failed_write_is_a_clean_error),
        cmocka_unit_test(a_failed_bind_is_one_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
