/* The notifier is a pipe that holds one byte or none. POSIX cannot make one descriptor follow
 * another, so a thread relays to the pipe that the socket has become readable. */
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "proto/common/common.h"
#include "proto/os.h"
#include "proto/posix/threads.h"

struct os_relay {
    pthread_t thread;
    pthread_mutex_t mutex; /* for all below, and the notifier's `is_raised` */
    pthread_cond_t changed;
    int socket;
    bool has_byte, is_closing;
};

static bool is_readable(int socket, int timeout_ms) {
    return poll(&(struct pollfd){socket, POLLIN, 0}, 1, timeout_ms) > 0;
}

static void update_pipe(const struct os_notifier *notifier) {
    struct os_relay *relay = notifier->relay;
    bool needs_byte = notifier->is_raised || is_readable(relay->socket, 0);
    char byte = 0;
    if (needs_byte && !relay->has_byte) {
        relay->has_byte = write(notifier->flag, &byte, 1) == 1;
    } else if (!needs_byte && relay->has_byte) {
        relay->has_byte = read(notifier->descriptor, &byte, 1) != 1;
        pthread_cond_signal(&relay->changed);
    }
}

static void *run_relay(void *argument) {
    const struct os_notifier *notifier = argument;
    struct os_relay *relay = notifier->relay;
    for (bool is_closing = false; !is_closing;) {
        is_readable(relay->socket, -1);
        pthread_mutex_lock(&relay->mutex);
        update_pipe(notifier);
        while (relay->has_byte && !relay->is_closing)
            pthread_cond_wait(&relay->changed, &relay->mutex);
        is_closing = relay->is_closing;
        pthread_mutex_unlock(&relay->mutex);
    }
    return NULL;
}

static void release(struct os_notifier *notifier) {
    free(notifier->relay);
    notifier->relay = NULL;
    close_and_forget(&notifier->descriptor);
    close_and_forget(&notifier->flag);
}

bool os_notifier_open(struct os_notifier *notifier, int socket) {
    *notifier = (struct os_notifier){-1, -1, .relay = malloc(sizeof *notifier->relay)};
    int ends[2];
    if (notifier->relay && os_pipe_open(ends, false)) {
        *notifier->relay = (struct os_relay){.mutex = PTHREAD_MUTEX_INITIALIZER,
                                             .changed = PTHREAD_COND_INITIALIZER,
                                             .socket = socket};
        notifier->descriptor = os_descriptor_lift(ends[0], STDERR_FILENO + 1);
        notifier->flag = os_descriptor_lift(ends[1], STDERR_FILENO + 1);
        if (notifier->descriptor >= 0 && notifier->flag >= 0 &&
            background_thread_start(&notifier->relay->thread, run_relay, notifier))
            return true;
    }
    release(notifier);
    return false;
}

void os_notifier_set(struct os_notifier *notifier, bool is_raised) {
    pthread_mutex_lock(&notifier->relay->mutex);
    notifier->is_raised = is_raised;
    update_pipe(notifier);
    pthread_mutex_unlock(&notifier->relay->mutex);
}

void os_notifier_close(struct os_notifier *notifier) {
    struct os_relay *relay = notifier->relay;
    if (!relay)
        return;
    pthread_mutex_lock(&relay->mutex);
    relay->is_closing = true;
    pthread_cond_signal(&relay->changed);
    pthread_mutex_unlock(&relay->mutex);
    pthread_join(relay->thread, NULL);
    pthread_mutex_destroy(&relay->mutex);
    pthread_cond_destroy(&relay->changed);
    release(notifier);
}
