/* The coordinator's I/O layer. It turns what happens into events for the core, and carries out
 * the actions that come back. It makes no decision about jobs. */
#pragma once

#include "scheduler/core/alloc.h"
#include "scheduler/core/core.h"
#include "scheduler/link.h"
#include "scheduler/machine/layout.h"
#include "scheduler/watch.h"

#define OWNER 0 /* the client that started us; we end when it does */

struct peer {
    struct coordinator *coordinator;
    uint32_t number;
    struct link *link;
    pid_t pid;
    struct watch *watch;
    LIST_HEAD(, template) templates;
    bool has_joined; /* the core knows of it */
};

struct segment {
    int descriptor;
    uint64_t bytes;          /* 0 if the number is free */
    struct ranges ranges;    /* that have not been unmapped */
    const struct peer *peer; /* whose it is, until that leaves */
};

struct coordinator {
    uv_loop_t loop;
    uv_prepare_t end_of_turn;
    uv_timer_t timer;
    uint64_t timer_ns, started_ns;
    struct links links;
    bool is_stopping;

    struct core *core;
    struct actions actions;
    struct deferred *deferred; /* events that carrying out an action gave rise to */
    size_t deferred_count, deferred_capacity;

    struct layout layout;
    char *worker_path, *operations_json, *worker_json, *plan_json;
    char *plugins[MAX_PLUGINS];
    size_t plugin_count;
    struct process **processes; /* by lane; NULL while there is none */
    struct python_process *python_processes[MAX_PYTHON_WORKERS];
    corelane_status start_status; /* of the last worker that ended */
    json_t *warned;               /* the warnings that are given once, as keys */
    int lanes_awaited;            /* before the owner is welcomed */

    struct peer *peers[CORE_MAX_CLIENTS];
    struct listener *listener;
    struct segment *segments;
    size_t segment_count, segment_capacity;
};

/* coordinator.c */
void coordinator_init(struct coordinator *coordinator);
void coordinator_free(struct coordinator *coordinator);
corelane_status coordinator_start(struct coordinator *coordinator, const struct hello *hello,
                                  corelane_error *err);
void coordinator_step(struct coordinator *coordinator, const struct event *event);
void coordinator_stop(struct coordinator *coordinator);
/* The SETUP for a worker on that lane. */
struct setup coordinator_setup(const struct coordinator *coordinator, uint32_t lane);
/* Where the Python worker with this number of the core's is kept. */
struct python_process **coordinator_python_process(struct coordinator *coordinator,
                                                   uint32_t number);
/* The SEGMENT that goes with that segment's descriptor. */
struct message coordinator_segment_message(const struct coordinator *coordinator, uint32_t number);

/* peers.c: clients. */
void peer_open(struct coordinator *coordinator, int socket, pid_t pid);
void peer_welcome(struct peer *peer, const corelane_error *failure);
void peer_close(struct peer *peer);
__attribute__((format(printf, 2, 3))) void peers_warn(struct coordinator *coordinator,
                                                      const char *format, ...);
void peers_warn_once(struct coordinator *coordinator, const char *text);

/* process.c: worker processes. */
corelane_status process_spawn(struct coordinator *coordinator, uint32_t lane, corelane_error *err);
void process_send(struct process *process, const struct message *message, int descriptor);
void process_kill(struct process *process);
void process_dismiss(struct process *process);
pid_t process_pid(const struct process *process);

/* listener.c: the socket at which other programs join. */
corelane_status listener_open(struct coordinator *coordinator, const char *path,
                              corelane_error *err);
void listener_start(struct listener *listener);
void listener_close(struct listener *listener);

/* status.c: the caller frees the JSON. */
char *status_json(const struct coordinator *coordinator);
