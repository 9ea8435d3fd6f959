#include "python.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "command.h"
#include "machine/probe_source.h"
#include "output.h"
#include "pool.h"
#include "proto/os.h"
#include "text.h"

enum { ANSWER_DESCRIPTOR = 3, TIME_LIMIT_SECONDS = 120 };

const char *const python_libraries[] = {"numpy", "torch", NULL};

/* The answer has a descriptor of its own, since imports print. Returns 0 or an errno value. */
static int start_probe(const char *executable, int answer, pid_t *child) {
    const char *argv[] = {executable, "-c", PROBE_SOURCE, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, answer, ANSWER_DESCRIPTOR);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    int error = posix_spawnp(child, executable, &actions, NULL, (char *const *)argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

/* Returns how the probe ended, for the caller to free. */
static char *wait_for_probe(pid_t child) {
    double deadline = now_seconds() + TIME_LIMIT_SECONDS;
    int how = 0;
    while (waitpid(child, &how, WNOHANG) == 0) {
        if (is_interrupted() || now_seconds() > deadline) {
            kill(child, SIGKILL);
            waitpid(child, NULL, 0);
            return text_format("did not end within %d s", TIME_LIMIT_SECONDS);
        }
        poll(NULL, 0, WAIT_SLICE_MS);
    }
    return WIFSIGNALED(how) ? text_format("died of a signal (%s)", strsignal(WTERMSIG(how)))
                            : text_format("ended with status %d", WEXITSTATUS(how));
}

int record_python(const char *executable, json_t *record) {
    pid_t child;
    int answer = os_memory_file("answer");
    int error = answer < 0 ? errno : start_probe(executable, answer, &child);
    if (answer < 0 || error) {
        print_error("cannot run '%s': %s", executable, strerror(error));
        close(answer);
        return EXIT_USAGE;
    }
    char *ending = wait_for_probe(child);
    lseek(answer, 0, SEEK_SET);
    json_t *python = json_loadfd(answer, 0, NULL);
    close(answer);
    if (!json_is_object(python)) {
        json_decref(python);
        python = json_pack("{so}", "error", json_from_text(ending));
    }
    free(ending);
    json_object_set_new(python, "executable", json_from_text(executable));
    json_object_set_new(record, "python", python);
    return is_interrupted() ? EXIT_INTERRUPTED : EXIT_DONE;
}
