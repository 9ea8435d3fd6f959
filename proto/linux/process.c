/* Watching and ending other processes. */
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "proto/common/common.h"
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

bool os_process_signal(const struct os_process *process, int signal) {
    if (process->descriptor >= 0)
        return syscall(SYS_pidfd_send_signal, process->descriptor, signal, NULL, 0) == 0;
    return pid_signal(process->pid, signal);
}

bool os_process_has_ended(const struct os_process *process) {
    if (process->descriptor >= 0)
        return poll(&(struct pollfd){process->descriptor, POLLIN, 0}, 1, 0) > 0;
    return pid_has_ended(process->pid);
}

bool os_die_with_parent(void (*clean_up)(void)) {
    (void)clean_up;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    return true;
}
