/* A lane's own worker process: starting it, listening to it, and explaining its death. */
#pragma once

#include "scheduler/core/core.h"
#include "scheduler/link.h"

struct process;

struct process_end {
    const struct event *death;
    corelane_status status; /* that goes with its text */
    bool was_ready, was_killed;
};

/* What they are given lives until they return. */
struct process_handlers {
    void (*ready)(void *owner, uint32_t lane, const struct ready *ready);
    void (*event)(void *owner, const struct event *event); /* a result, or a request for memory */
    void (*printed)(void *owner, uint32_t lane, const char *line);
    /* It has been reaped, and its `struct process` must not be used again. */
    void (*ended)(void *owner, const struct process_end *end);
};

/* What these point to outlives the process. */
struct process_options {
    struct links *links;
    const char *path;
    uint32_t lane;
    bool has_ulimit; /* so its start is watched, in case it never ends */
    const struct process_handlers *handlers;
    void *owner;
};

/* The caller then sends it a SETUP. */
corelane_status process_spawn(const struct process_options *options, struct process **process,
                              corelane_error *err);

/* All of these accept NULL, whose id is 0. */
void process_send(struct process *process, const struct message *message, int descriptor);
void process_kill(struct process *process);
/* Closes its socket, and kills it unless it then ends by itself. An idle one gets more time. */
void process_dismiss(struct process *process, bool is_idle);
pid_t process_pid(const struct process *process);
