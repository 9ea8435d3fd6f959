/* Python workers. They are not our children, so their template tells us how each one ends. We kill
 * one, and can see that it has ended without the template, through a handle on its process.
 *
 * The calls that take a process accept NULL, except python_process_set_up. */
#pragma once

#include "scheduler/core/core.h"
#include "scheduler/link.h"

struct python_process;

struct python_process_handlers {
    /* It is ready, has a result, or asks for memory. */
    void (*event)(void *owner, const struct event *event);
    /* Its `struct python_process` must not be used again. `index` is its place in its group. It has
     * crashed if it was ready and nobody stopped it. */
    void (*ended)(void *owner, uint32_t index, const struct event *death, bool has_crashed);
};

/* Prepares for the worker that an ACTION_FORK asks for. `*socket` is that worker's end, which the
 * caller passes on. It stays open until the template answers, since macOS may shut down a socket
 * that is open only in a message. */
corelane_status python_process_open(struct links *links, const struct action *fork,
                                    const struct python_process_handlers *handlers, void *owner,
                                    struct python_process **opened, int *socket,
                                    corelane_error *err);

/* The template's news. `handle` is -1, or is taken over. `is_visible` says that the template's ids
 * for processes are ours too. Returns true if the worker now waits to be set up. */
bool python_process_forked(struct python_process *process, const struct fork_news *news, int handle,
                           bool is_visible);
void python_process_exited(struct python_process *process, const struct fork_news *news);

/* No more news will come. */
void python_process_lose_template(struct python_process *process);

void python_process_set_up(struct python_process *process, struct setup setup);
void python_process_send(struct python_process *process, const struct message *message,
                         int descriptor);

/* Asks it to end, so that it can release the user's locks, and kills it if it does not. */
void python_process_stop(struct python_process *process);

/* Whether it is asleep, and has mostly been since the last call. */
bool python_process_is_waiting(struct python_process *process);

struct python_process_status {
    bool is_connected; /* or else all the rest is zero */
    bool is_busy;
    pid_t pid;
    uint32_t client, host;
};
struct python_process_status python_process_status(const struct python_process *process);
