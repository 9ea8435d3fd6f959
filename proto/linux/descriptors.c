/* Sockets, pipes, and files with no name. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "proto/common/common.h"
#include "proto/os.h"

void os_close_from(int first) {
#ifdef SYS_close_range
    if (syscall(SYS_close_range, first, ~0u, 0) == 0)
        return;
#endif
    close_listed_from("/proc/self/fd", first);
}

int os_spawn_close_from(posix_spawn_file_actions_t *actions, int first) {
#if defined(__GLIBC__) && __GLIBC_MINOR__ >= 34
    return posix_spawn_file_actions_addclosefrom_np(actions, first);
#else
    (void)actions, (void)first;
    return 0;
#endif
}

int os_socket_open(void) {
    return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
}

int os_socket_accept(int listener) {
    return accept4(listener, NULL, NULL, SOCK_CLOEXEC);
}

bool os_socket_pair(int ends[2]) {
    return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0;
}

bool os_pipe_open(int ends[2], bool may_block) {
    return pipe2(ends, O_CLOEXEC | (may_block ? 0 : O_NONBLOCK)) == 0;
}

ssize_t os_socket_send(int socket, const struct msghdr *message, bool may_block) {
    return sendmsg(socket, message, MSG_NOSIGNAL | (may_block ? 0 : MSG_DONTWAIT));
}

ssize_t os_socket_receive(int socket, struct msghdr *message, bool may_block) {
    return recvmsg(socket, message, MSG_CMSG_CLOEXEC | (may_block ? 0 : MSG_DONTWAIT));
}

bool os_notifier_open(struct os_notifier *notifier, int socket) {
    struct epoll_event readable = {.events = EPOLLIN};
    int both = os_descriptor_lift(epoll_create1(EPOLL_CLOEXEC), STDERR_FILENO + 1);
    int flag = os_descriptor_lift(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), STDERR_FILENO + 1);
    *notifier = (struct os_notifier){both, flag};
    if (both >= 0 && flag >= 0 && epoll_ctl(both, EPOLL_CTL_ADD, flag, &readable) == 0 &&
        epoll_ctl(both, EPOLL_CTL_ADD, socket, &readable) == 0)
        return true;
    os_notifier_close(notifier);
    return false;
}

void os_notifier_set(struct os_notifier *notifier, bool is_raised) {
    eventfd_t count;
    if (is_raised && !notifier->is_raised)
        eventfd_write(notifier->flag, 1);
    if (!is_raised && notifier->is_raised)
        eventfd_read(notifier->flag, &count);
    notifier->is_raised = is_raised;
}

void os_notifier_close(struct os_notifier *notifier) {
    close_and_forget(&notifier->descriptor);
    close_and_forget(&notifier->flag);
}

int os_memory_file(const char *label) {
    return memfd_create(label, MFD_CLOEXEC);
}

int os_unnamed_open(const char *folder) {
    return open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
}

bool os_unnamed_can_link(void) {
    return access("/proc/self/fd", X_OK) == 0;
}

bool os_unnamed_link(int descriptor, const char *path) {
    char self[32];
    snprintf(self, sizeof self, "/proc/self/fd/%d", descriptor);
    return linkat(AT_FDCWD, self, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
}

bool os_exchange_names(const char *one, const char *other) {
    return renameat2(AT_FDCWD, one, AT_FDCWD, other, RENAME_EXCHANGE) == 0;
}
