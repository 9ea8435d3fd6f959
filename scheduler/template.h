/* A template is a process that a Python client has forked. At our request it forks that client's
 * Python workers, and it reaps them. It ends when we close its socket. */
#pragma once

#include "scheduler/peer.h"
#include "scheduler/python_process.h"

struct template;

struct template_handlers {
    /* One of the client's workers waits to be set up. */
    void (*forked)(void *owner, const struct peer *peer, struct python_process *worker);
    /* Any event of its workers, their deaths too, or its own loss. */
    void (*event)(void *owner, const struct event *event);
};

/* Adds it to the peer's. It takes the socket, which is -1 if that was lost on its way. */
void template_open(struct peer *peer, const struct group_request *request, struct links *links,
                   int socket, const struct template_handlers *handlers, void *owner);

/* NULL unless it is open. */
struct template *template_find(const struct peer *peer, uint64_t group);

/* Carries out an ACTION_FORK. */
corelane_status template_fork(struct template *template, const struct action *fork,
                              struct python_process **worker, corelane_error *err);

/* Stops its workers. It is freed once they have ended. */
void template_close(struct template *template);

/* To each of the client's Python workers. */
void templates_send(const struct peer *peer, const struct message *message, int descriptor);
