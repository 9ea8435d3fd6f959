#include "scheduler/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/address.h"
#include "scheduler/core/alloc.h"
#include "scheduler/core/core.h"

/* How long to leave callers waiting when we have no descriptor for them. */
#define RETRY_MS 100

struct listener {
    uv_poll_t poll;
    uv_timer_t retry;
    int open_handles;
    listener_handler *on_caller;
    void *owner;
    int socket;
    struct sockaddr_un address;
};

static void on_retry(uv_timer_t *timer) {
    listener_start(timer->data);
}

static void on_readable(uv_poll_t *poll, int error, int events) {
    (void)error, (void)events;
    struct listener *listener = poll->data;
    int socket = os_socket_accept(listener->socket);
    pid_t pid;
    if (socket < 0) {
        uv_poll_stop(poll);
        uv_timer_start(&listener->retry, on_retry, RETRY_MS, 0);
    } else if (address_peer_is_us(socket, &pid)) {
        listener->on_caller(listener->owner, socket, pid);
    } else {
        close(socket);
    }
}

/* A server that was killed leaves its socket's file behind. */
static corelane_status clear_path(const struct sockaddr_un *address, corelane_error *err) {
    const char *path = address->sun_path;
    struct stat info;
    if (lstat(path, &info) != 0)
        return CORELANE_OK;
    if (!S_ISSOCK(info.st_mode))
        return fail(err, CORELANE_INVALID, "%s exists and is not a socket", path);
    int probe = os_socket_open();
    if (probe < 0)
        return fail_errno(err, CORELANE_SYSTEM, "cannot make a socket");
    fcntl(probe, F_SETFL, O_NONBLOCK);
    bool is_dead = connect(probe, (const struct sockaddr *)address, sizeof *address) != 0 &&
                   errno == ECONNREFUSED;
    close(probe);
    if (!is_dead)
        return fail(err, CORELANE_INVALID, "a server is already running at %s", path);
    unlink(path);
    return CORELANE_OK;
}

corelane_status listener_open(uv_loop_t *loop, const char *path, listener_handler *on_caller,
                              void *owner, struct listener **opened, corelane_error *err) {
    struct sockaddr_un address;
    TRY(address_init(&address, path, err));
    TRY(clear_path(&address, err));
    int descriptor = os_socket_open();
    if (descriptor < 0)
        return fail_errno(err, CORELANE_SYSTEM, "cannot make a socket");
    mode_t mask = umask(0177);
    bool is_bound = bind(descriptor, (const struct sockaddr *)&address, sizeof address) == 0;
    umask(mask);
    if (!is_bound || listen(descriptor, CORE_MAX_CLIENTS) != 0) {
        error_set_errno(err, CORELANE_IO, "cannot listen at %s", path);
        close(descriptor);
        return CORELANE_IO;
    }
    struct listener *listener = must_alloc(1, sizeof *listener);
    *listener = (struct listener){.open_handles = 2,
                                  .on_caller = on_caller,
                                  .owner = owner,
                                  .socket = descriptor,
                                  .address = address};
    CHECK(uv_poll_init(loop, &listener->poll, descriptor) == 0);
    uv_timer_init(loop, &listener->retry);
    listener->poll.data = listener->retry.data = listener;
    *opened = listener;
    return CORELANE_OK;
}

void listener_start(struct listener *listener) {
    if (listener)
        uv_poll_start(&listener->poll, UV_READABLE, on_readable);
}

static void on_closed(uv_handle_t *handle) {
    struct listener *listener = handle->data;
    if (--listener->open_handles > 0)
        return;
    close(listener->socket);
    free(listener);
}

void listener_close(struct listener *listener) {
    if (!listener)
        return;
    unlink(listener->address.sun_path);
    uv_close((uv_handle_t *)&listener->poll, on_closed);
    uv_close((uv_handle_t *)&listener->retry, on_closed);
}
