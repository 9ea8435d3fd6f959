/* Sockets, pipes and temporary files. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "proto/common/common.h"
#include "proto/os.h"

/* macOS gives a Unix socket 8 KiB, which one batch of jobs would fill. */
#define SOCKET_BUFFER_BYTES (128 << 10)

static int close_on_exec(int descriptor) {
    if (descriptor >= 0)
        fcntl(descriptor, F_SETFD, FD_CLOEXEC);
    return descriptor;
}

static int prepare_socket(int socket) {
    if (close_on_exec(socket) < 0)
        return -1;
    setsockopt(socket, SOL_SOCKET, SO_SNDBUF, &(int){SOCKET_BUFFER_BYTES}, sizeof(int));
    setsockopt(socket, SOL_SOCKET, SO_RCVBUF, &(int){SOCKET_BUFFER_BYTES}, sizeof(int));
#ifdef SO_NOSIGPIPE /* older releases of macOS ignore MSG_NOSIGNAL */
    setsockopt(socket, SOL_SOCKET, SO_NOSIGPIPE, &(int){1}, sizeof(int));
#endif
    return socket;
}

int os_socket_open(void) {
    return prepare_socket(socket(AF_UNIX, SOCK_STREAM, 0));
}

int os_socket_accept(int listener) {
    return prepare_socket(accept(listener, NULL, NULL));
}

bool os_socket_pair(int ends[2]) {
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
        return false;
    prepare_socket(ends[0]);
    prepare_socket(ends[1]);
    return true;
}

bool os_pipe_open(int ends[2], bool may_block) {
    if (pipe(ends) != 0)
        return false;
    for (int i = 0; i < 2; i++)
        fcntl(close_on_exec(ends[i]), F_SETFL, may_block ? 0 : O_NONBLOCK);
    return true;
}

ssize_t os_socket_send(int socket, const struct msghdr *message, bool may_block) {
    ssize_t sent = sendmsg(socket, message, MSG_NOSIGNAL | (may_block ? 0 : MSG_DONTWAIT));
    /* This is how macOS says that the socket has no room for a descriptor just now. */
    if (sent < 0 && errno == EMSGSIZE && message->msg_control)
        errno = EAGAIN;
    return sent;
}

ssize_t os_socket_receive(int socket, struct msghdr *message, bool may_block) {
    ssize_t count = recvmsg(socket, message, may_block ? 0 : MSG_DONTWAIT);
    const struct cmsghdr *header = count > 0 ? CMSG_FIRSTHDR(message) : NULL;
    if (!header || header->cmsg_level != SOL_SOCKET || header->cmsg_type != SCM_RIGHTS)
        return count;
    for (size_t at = CMSG_LEN(0);
         at + sizeof(int) <= header->cmsg_len && at + sizeof(int) <= message->msg_controllen;
         at += sizeof(int)) {
        int descriptor;
        memcpy(&descriptor, (const char *)header + at, sizeof descriptor);
        close_on_exec(descriptor);
    }
    return count;
}

void os_close_from(int first) {
    close_listed_from("/dev/fd", first);
}

int os_memory_file(const char *label) {
    const char *folder = getenv("TMPDIR");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/corelane-%s-XXXXXX", folder && *folder ? folder : "/tmp",
             label);
    int descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor >= 0)
        unlink(path);
    return descriptor;
}
