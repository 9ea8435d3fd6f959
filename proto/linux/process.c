/* Watching and ending other processes, and what this one is made of. */
#include <errno.h>
#include <link.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "proto/clock.h"
#include "proto/os.h"

/* Older headers lack these. The numbers are the same on every architecture. */
#ifndef SYS_pidfd_send_signal
#define SYS_pidfd_send_signal 424
#endif
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif

struct os_process os_process_open(pid_t pid) {
    return (struct os_process){pid, (int)syscall(SYS_pidfd_open, pid, 0)};
}

void os_process_close(struct os_process *process) {
    if (process->descriptor >= 0)
        close(process->descriptor);
    *process = (struct os_process){.descriptor = -1};
}

bool os_process_signal(const struct os_process *process, int signal) {
    if (process->descriptor >= 0)
        return syscall(SYS_pidfd_send_signal, process->descriptor, signal, NULL, 0) == 0;
    if (process->pid > 0) /* to kill(), the other numbers mean whole groups */
        return kill(process->pid, signal) == 0;
    errno = ESRCH;
    return false;
}

bool os_process_has_ended(const struct os_process *process) {
    if (process->descriptor >= 0)
        return poll(&(struct pollfd){process->descriptor, POLLIN, 0}, 1, 0) > 0;
    return !os_process_signal(process, 0) && errno == ESRCH;
}

void os_die_with_parent(void) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

bool os_process_cpu_ns(pid_t pid, uint64_t *ns) {
    clockid_t clock;
    struct timespec time;
    int error = pid > 0 ? clock_getcpuclockid(pid, &clock) : ESRCH;
    errno = error ?: errno;
    if (error || clock_gettime(clock, &time) != 0)
        return false;
    *ns = (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
    return true;
}

char *os_program_path(void) {
    return realpath("/proc/self/exe", NULL);
}

struct library_visitor {
    void (*visit)(const char *path, void *context);
    void *context;
};

static int visit_library(struct dl_phdr_info *library, size_t size, void *argument) {
    (void)size;
    const struct library_visitor *visitor = argument;
    visitor->visit(library->dlpi_name, visitor->context);
    return 0;
}

void os_list_libraries(void (*visit)(const char *path, void *context), void *context) {
    dl_iterate_phdr(visit_library, &(struct library_visitor){visit, context});
}
