/* Descriptors, files with no name, and the paths that stand for them. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "proto/os.h"

void os_close_from(int first) {
#ifdef SYS_close_range
    if (syscall(SYS_close_range, first, ~0u, 0) == 0)
        return;
#endif
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return;
    for (struct dirent *entry; (entry = readdir(folder));) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);
        if (descriptor >= first && descriptor != dirfd(folder))
            close(descriptor);
    }
    closedir(folder);
}

int os_spawn_close_from(posix_spawn_file_actions_t *actions, int first) {
#if defined(__GLIBC__) && __GLIBC_MINOR__ >= 34
    return posix_spawn_file_actions_addclosefrom_np(actions, first);
#else
    (void)actions, (void)first;
    return 0;
#endif
}

bool os_socket_peer(int socket, pid_t *pid, uid_t *user) {
    struct ucred peer = {0};
    bool is_known =
        getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0;
    *pid = peer.pid;
    *user = peer.uid;
    return is_known;
}

bool os_notifier_open(struct os_notifier *notifier, int socket) {
    struct epoll_event readable = {.events = EPOLLIN};
    int both = epoll_create1(EPOLL_CLOEXEC);
    int flag = both < 0 ? -1 : eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (flag >= 0 && epoll_ctl(both, EPOLL_CTL_ADD, flag, &readable) == 0 &&
        epoll_ctl(both, EPOLL_CTL_ADD, socket, &readable) == 0) {
        *notifier = (struct os_notifier){both, flag};
        return true;
    }
    int error = errno;
    if (flag >= 0)
        close(flag);
    if (both >= 0)
        close(both);
    *notifier = (struct os_notifier){-1, -1};
    errno = error;
    return false;
}

void os_notifier_set(const struct os_notifier *notifier, bool is_raised) {
    eventfd_t count;
    if (is_raised)
        eventfd_write(notifier->flag, 1);
    else
        eventfd_read(notifier->flag, &count);
}

int os_memory_file(const char *label) {
    return memfd_create(label, MFD_CLOEXEC);
}

int os_unnamed_open(const char *folder, int access_mode) {
    return open(folder, O_TMPFILE | access_mode | O_CLOEXEC, 0666);
}

bool os_unnamed_can_link(void) {
    return access("/proc/self/fd", X_OK) == 0;
}

bool os_unnamed_link(int descriptor, const char *path) {
    char self[32];
    snprintf(self, sizeof self, "/proc/self/fd/%d", descriptor);
    return linkat(AT_FDCWD, self, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
}

int os_path_descriptor(const char *path, const char **rest) {
    static const char *const folders[] = {"/dev/fd/", "/proc/self/fd/", "/proc/thread-self/fd/"};
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++) {
        if (strncmp(path, folders[i], strlen(folders[i])) != 0)
            continue;
        const char *digits = path + strlen(folders[i]);
        *rest = digits + strspn(digits, "0123456789");
        if (*rest > digits && *rest - digits < 10 && (!**rest || **rest == '/'))
            return (int)strtol(digits, NULL, 10);
    }
    return -1;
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
