/* A server's Unix socket, as both of its ends see it. */
#pragma once

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "proto/error.h"
#include "proto/os.h"

static inline corelane_status address_init(struct sockaddr_un *address, const char *path,
                                           corelane_error *err) {
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    size_t length = strlen(path);
    if (length == 0 || length >= sizeof address->sun_path)
        return fail(err, CORELANE_INVALID, "a socket's path has 1 to %zu bytes, unlike '%s'",
                    sizeof address->sun_path - 1, path);
    memcpy(address->sun_path, path, length);
    return CORELANE_OK;
}

/* Whether the other end runs as this user. Workers read and write files in the user's name. */
static inline bool address_peer_is_us(int socket, pid_t *pid) {
    uid_t user;
    return os_socket_peer(socket, pid, &user) && user == geteuid();
}
