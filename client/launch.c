#include "client/launch.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "proto/address.h"
#include "proto/message.h"
#include "proto/os.h"

/* A coordinator that takes longer than this to end, after its workers, is killed. */
#define EXIT_WAIT_MS 5000
/* The same for one that never got as far as its welcome, while a user waits after Ctrl-C. */
#define ABANDON_WAIT_MS 100

int descriptor_lift(int descriptor) {
    return os_descriptor_lift(descriptor, CHANNEL_DESCRIPTOR + 1);
}

/* Found as the library loads, because the loader's name for it may be relative to a directory that
 * the host later leaves. */
static char library_folder[PATH_MAX];

__attribute__((constructor)) static void find_library_folder(void) {
    Dl_info library;
    if (dladdr(library_folder, &library) && realpath(library.dli_fname, library_folder))
        *strrchr(library_folder, '/') = '\0';
}

corelane_status launch_find_helper(enum helper helper, char path[PATH_MAX], corelane_error *err) {
    static const struct {
        const char *name, *variable, *build_folder;
    } helpers[] = {{"corelane-coordinator", "CORELANE_COORDINATOR", "../scheduler"},
                   {"corelane-worker", "CORELANE_WORKER", "../worker"}};
    const char *chosen = secure_getenv(helpers[helper].variable), *name = helpers[helper].name;
    if (chosen && chosen[0]) {
        snprintf(path, PATH_MAX, "%s", chosen);
        return CORELANE_OK;
    }
    const char *folders[] = {"corelane", helpers[helper].build_folder};
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (snprintf(path, PATH_MAX, "%s/%s/%s", library_folder, folders[i], name) < PATH_MAX &&
            access(path, X_OK) == 0)
            return CORELANE_OK;
    return fail(err, CORELANE_SYSTEM, "%s/corelane/%s is missing; reinstall corelane, or set %s",
                library_folder, name, helpers[helper].variable);
}

static int set_descriptors(posix_spawn_file_actions_t *actions, int socket, int printed) {
    int error = posix_spawn_file_actions_adddup2(actions, socket, CHANNEL_DESCRIPTOR);
    error = error ?: posix_spawn_file_actions_adddup2(actions, printed, STDERR_FILENO);
    error = error ?: posix_spawn_file_actions_addopen(actions, 0, "/dev/null", O_RDWR, 0);
    error = error ?: posix_spawn_file_actions_adddup2(actions, 0, STDOUT_FILENO);
    /* Where this does nothing, the coordinator closes the host's descriptors as its first act. */
    return error ?: os_spawn_close_from(actions, CHANNEL_DESCRIPTOR + 1);
}

/* In a process group of its own, the pool does not get the terminal's Ctrl-C: the host decides. */
static int spawn(char *path, int socket, int printed, pid_t *pid) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK |
                                              POSIX_SPAWN_SETSIGDEF);
    char host[16];
    snprintf(host, sizeof host, "%d", (int)getpid());
    int error = set_descriptors(&actions, socket, printed);
    if (!error)
        error =
            posix_spawn(pid, path, &actions, &attributes, (char *[]){path, host, NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return error;
}

corelane_status launch_coordinator(struct child *child, int *socket, corelane_error *err) {
    char path[PATH_MAX];
    TRY(launch_find_helper(HELPER_COORDINATOR, path, err));
    enum { OUR_SOCKET, ITS_SOCKET, OUR_PIPE, ITS_PIPE };
    int made[] = {-1, -1, -1, -1};
    bool is_made = os_socket_pair(&made[OUR_SOCKET]) && os_pipe_open(&made[OUR_PIPE], false);
    for (size_t i = 0; is_made && i < COUNT_OF(made); i++)
        is_made = (made[i] = descriptor_lift(made[i])) >= 0;
    pid_t pid = 0;
    if (is_made)
        is_made = (errno = spawn(path, made[ITS_SOCKET], made[ITS_PIPE], &pid)) == 0;
    if (is_made) {
        *child = (struct child){pid, made[OUR_PIPE]};
        *socket = made[OUR_SOCKET];
        made[OUR_PIPE] = made[OUR_SOCKET] = -1;
    } else {
        error_set_errno(err, CORELANE_SYSTEM, "cannot start %s", path);
    }
    for (size_t i = 0; i < COUNT_OF(made); i++)
        if (made[i] >= 0)
            close(made[i]);
    return is_made ? CORELANE_OK : CORELANE_SYSTEM;
}

corelane_status launch_join(const char *path, int *joined, corelane_error *err) {
    struct sockaddr_un address;
    pid_t pid;
    TRY(address_init(&address, path, err));
    *joined = descriptor_lift(os_socket_open());
    if (*joined < 0 || connect(*joined, (struct sockaddr *)&address, sizeof address) != 0)
        return fail_errno(err, CORELANE_SYSTEM,
                          "no server answers at %s (start one there with `corelane serve --socket "
                          "PATH`, or unset CORELANE_SOCKET)",
                          path);
    if (!address_peer_is_us(*joined, &pid))
        return fail(err, CORELANE_SYSTEM, "the server at %s belongs to another user", path);
    return CORELANE_OK;
}

/* Keeps the first line. Returns whether the pipe closed, which it does as the coordinator ends. */
static bool read_last_words(int printed, char *words, size_t bytes) {
    size_t length = 0;
    for (struct pollfd readable = {printed, POLLIN, 0};;) {
        char rest[512];
        bool has_room = length < bytes - 1;
        ssize_t count = read(printed, has_room ? words + length : rest,
                             has_room ? bytes - 1 - length : sizeof rest);
        length += count > 0 && has_room ? (size_t)count : 0;
        if (count == 0 || (count < 0 && poll(&readable, 1, EXIT_WAIT_MS) == 0)) {
            words[length] = '\0';
            words[strcspn(words, "\n")] = '\0';
            return count == 0;
        }
    }
}

/* Once the host has reaped the child, its id may be another process's. */
static void signal_child(const struct child *child, int number) {
    siginfo_t info;
    if (child->pid && waitid(P_PID, (id_t)child->pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0)
        kill(child->pid, number);
}

void launch_abandon(const struct child *child) {
    struct pollfd ended = {child->printed, POLLHUP, 0};
    signal_child(child, SIGCONT);
    if (child->pid && poll(&ended, 1, ABANDON_WAIT_MS) <= 0)
        signal_child(child, SIGKILL);
}

void launch_reap(struct child *child, corelane_error *how) {
    if (child->pid == 0)
        return;
    char words[512];
    signal_child(child, SIGCONT); /* one that was stopped could not end */
    bool has_ended = read_last_words(child->printed, words, sizeof words);
    close(child->printed);
    /* A host that ignores SIGCHLD, or reaps every child, leaves no status, and perhaps no child. */
    int status = 0;
    pid_t found = waitpid(child->pid, &status, WNOHANG);
    if (found == 0 && !has_ended)
        kill(child->pid, SIGKILL);
    while (found == 0 || (found < 0 && errno == EINTR))
        found = waitpid(child->pid, &status, 0);
    child->pid = 0;
    const char *joint = words[0] ? ": " : "";
    if (found > 0 && WIFSIGNALED(status))
        error_set(how, CORELANE_CLOSED, "the pool's coordinator died of signal %d%s%s",
                  WTERMSIG(status), joint, words);
    else
        error_set(how, CORELANE_CLOSED, "the pool's coordinator ended%s%s", joint, words);
}
