/* Linux's answers to what POSIX cannot ask. Both back ends use this, cgroups.c and waiting.c. */
#include <errno.h>
#include <link.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "proto/clock.h"
#include "proto/common/common.h"
#include "proto/os.h"

bool os_allowed_cpus(pid_t pid, struct os_set *cpus) {
    return sched_getaffinity(pid, sizeof cpus->words, (cpu_set_t *)cpus->words) == 0;
}

bool os_socket_peer(int socket, pid_t *pid, uid_t *user) {
    struct ucred peer = {0};
    bool is_known =
        getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0;
    *pid = peer.pid;
    *user = peer.uid;
    return is_known;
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

struct os_path os_descriptor_path(int descriptor) {
    struct os_path path;
    snprintf(path.text, sizeof path.text, "/proc/%d/fd/%d", (int)getpid(), descriptor);
    return path;
}

bool os_path_is_own(const char *path, struct os_path *start, const char **rest) {
    static const char self[] = "/proc/self/";
    if (strncmp(path, self, strlen(self)) != 0)
        return false;
    snprintf(start->text, sizeof start->text, "/proc/%d/", (int)getpid());
    *rest = path + strlen(self);
    return true;
}

bool os_descriptor_name(int descriptor, char *name) {
    return realpath(os_descriptor_path(descriptor).text, name) != NULL;
}

int os_path_descriptor(const char *path, const char **rest) {
    static const char *const folders[] = {"/dev/fd/", "/proc/self/fd/", "/proc/thread-self/fd/"};
    int descriptor = -1;
    for (size_t i = 0; descriptor < 0 && i < sizeof folders / sizeof *folders; i++)
        descriptor = descriptor_in_folder(folders[i], path, rest);
    return descriptor;
}
