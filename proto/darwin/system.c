/* macOS's answers to what POSIX cannot ask. */
#include <errno.h>
#include <fcntl.h>
#include <libproc.h>
#include <mach-o/dyld.h>
#include <mach/mach_time.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/sysctl.h>
#include <sys/un.h>
#include <unistd.h>

#include "proto/common/common.h"
#include "proto/integers.h"
#include "proto/os.h"

bool os_allowed_cpus(pid_t pid, struct os_set *cpus) {
    (void)pid, (void)cpus;
    errno = ENOTSUP;
    return false;
}

bool os_socket_peer(int socket, pid_t *pid, uid_t *user) {
    gid_t group;
    if (getsockopt(socket, SOL_LOCAL, LOCAL_PEERPID, pid, &(socklen_t){sizeof *pid}) != 0)
        *pid = 0;
    return getpeereid(socket, user, &group) == 0;
}

static uint64_t ticks_to_ns(uint64_t ticks) {
    mach_timebase_info_data_t tick = {1, 1};
    mach_timebase_info(&tick);
    return ticks * tick.numer / tick.denom;
}

static bool read_usage(pid_t pid, struct rusage_info_v4 *usage) {
    return proc_pid_rusage(pid, RUSAGE_INFO_V4, (rusage_info_t *)usage) == 0;
}

bool os_process_cpu_ns(pid_t pid, uint64_t *ns) {
    struct rusage_info_v4 usage;
    if (!read_usage(pid, &usage))
        return false;
    *ns = ticks_to_ns(usage.ri_user_time + usage.ri_system_time);
    return true;
}

bool pid_has_ended(pid_t pid) {
    int name[] = {CTL_KERN, KERN_PROC, KERN_PROC_PID, pid};
    struct kinfo_proc process = {0};
    return pid_is_gone(pid) ||
           (sysctl(name, 4, &process, &(size_t){sizeof process}, NULL, 0) == 0 &&
            process.kp_proc.p_stat == SZOMB);
}

/* This and the next take all threads together, which errs towards one Python job at a time. */
bool os_process_is_asleep(pid_t pid) {
    struct proc_taskinfo task;
    return proc_pidinfo(pid, PROC_PIDTASKINFO, 0, &task, sizeof task) == sizeof task &&
           task.pti_numrunning == 0;
}

bool os_thread_queued_ns(uint64_t *ns) {
    struct rusage_info_v4 usage;
    if (!read_usage(getpid(), &usage))
        return false;
    uint64_t running = usage.ri_user_time + usage.ri_system_time;
    *ns = ticks_to_ns(minus_u64(usage.ri_runnable_time, running));
    return true;
}

char *os_program_path(void) {
    char path[PATH_MAX];
    if (_NSGetExecutablePath(path, &(uint32_t){sizeof path}) == 0)
        return realpath(path, NULL);
    errno = ENAMETOOLONG;
    return NULL;
}

void os_list_libraries(void (*visit)(const char *path, void *context), void *context) {
    const char *path;
    for (uint32_t i = 0; (path = _dyld_get_image_name(i)); i++)
        visit(path, context);
}

struct os_path os_descriptor_path(int descriptor) {
    (void)descriptor;
    return (struct os_path){""};
}

bool os_path_is_own(const char *path, struct os_path *start, const char **rest) {
    (void)path, (void)start, (void)rest;
    return false;
}

bool os_descriptor_name(int descriptor, char *name) {
    return fcntl(descriptor, F_GETPATH, name) == 0;
}

int os_path_descriptor(const char *path, const char **rest) {
    return descriptor_in_folder("/dev/fd/", path, rest);
}

struct os_limits os_read_limits(const char *root) {
    (void)root;
    return (struct os_limits){0};
}

struct os_throttling os_read_throttling(const char *quota_group) {
    (void)quota_group;
    return (struct os_throttling){0};
}
