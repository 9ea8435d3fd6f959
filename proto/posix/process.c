/* Watching and ending processes, which are known here only by their numbers. */
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "proto/common/common.h"
#include "proto/os.h"
#include "proto/posix/threads.h"

#define PARENT_CHECK_MS 250

struct os_process os_process_open(pid_t pid) {
    return (struct os_process){pid, -1};
}

bool os_process_signal(const struct os_process *process, int signal) {
    return pid_signal(process->pid, signal);
}

bool os_process_has_ended(const struct os_process *process) {
    return pid_has_ended(process->pid);
}

/* An orphan gets another parent. */
static void outlive(pid_t parent, int check_ms) {
    while (getppid() == parent)
        poll(NULL, 0, check_ms);
}

struct parent_watch {
    pid_t parent;
    void (*clean_up)(void);
};

static void *watch_parent(void *argument) {
    const struct parent_watch *watch = argument;
    outlive(watch->parent, PARENT_CHECK_MS);
    pid_t self = getpid();
    /* Our other threads would go on making files, and hold locks on them, while we cleaned up. */
    if (watch->clean_up && fork() == 0) {
        os_close_from(STDERR_FILENO + 1);
        outlive(self, 1);
        watch->clean_up();
        _exit(0);
    }
    kill(self, SIGKILL);
    return NULL;
}

bool os_die_with_parent(void (*clean_up)(void)) {
    static struct parent_watch watch;
    watch = (struct parent_watch){getppid(), clean_up};
    pthread_t thread;
    return background_thread_start(&thread, watch_parent, &watch) && pthread_detach(thread) == 0;
}
