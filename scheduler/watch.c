#include "scheduler/watch.h"

#include <stdlib.h>
#include <unistd.h>

#include "proto/os.h"
#include "scheduler/core/alloc.h"

/* Where a process has no descriptor to wait on. */
#define POLL_INTERVAL_MS 500

struct watch {
    union {
        uv_handle_t handle;
        uv_poll_t poll;
        uv_timer_t timer;
    };
    struct os_process process;
    bool is_parent;
    void (*on_exit)(void *owner);
    void *owner;
};

static void on_readable(uv_poll_t *poll, int error, int events) {
    (void)error, (void)events;
    struct watch *watch = poll->data;
    uv_poll_stop(poll);
    watch->on_exit(watch->owner);
}

static void on_interval(uv_timer_t *timer) {
    struct watch *watch = timer->data;
    if (watch->is_parent ? getppid() == watch->process.pid : !os_process_has_ended(&watch->process))
        return;
    uv_timer_stop(timer);
    watch->on_exit(watch->owner);
}

struct watch *watch_start(uv_loop_t *loop, pid_t pid, void (*on_exit)(void *owner), void *owner) {
    if (pid <= 0)
        return NULL; /* it is in another process namespace */
    return watch_process(loop, os_process_open(pid), on_exit, owner);
}

struct watch *watch_process(uv_loop_t *loop, struct os_process process,
                            void (*on_exit)(void *owner), void *owner) {
    struct watch *watch = must_alloc(1, sizeof *watch);
    *watch = (struct watch){.process = process,
                            .is_parent = getppid() == process.pid,
                            .on_exit = on_exit,
                            .owner = owner};
    int descriptor = watch->process.descriptor;
    if (descriptor >= 0 && uv_poll_init(loop, &watch->poll, descriptor) == 0) {
        uv_poll_start(&watch->poll, UV_READABLE, on_readable);
    } else {
        uv_timer_init(loop, &watch->timer);
        uv_timer_start(&watch->timer, on_interval, POLL_INTERVAL_MS, POLL_INTERVAL_MS);
    }
    watch->handle.data = watch;
    return watch;
}

static void on_closed(uv_handle_t *handle) {
    struct watch *watch = handle->data;
    os_process_close(&watch->process);
    free(watch);
}

void watch_stop(struct watch *watch) {
    if (watch)
        uv_close(&watch->handle, on_closed);
}
