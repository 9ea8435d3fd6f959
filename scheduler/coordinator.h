/* The coordinator's I/O layer. It turns what happens into events for the core, and carries out
 * the actions that come back. It makes no decision about jobs.
 *
 * Links, watches, the listener and the workers' processes lie below it, and are given handlers. */
#pragma once

#include "scheduler/core/alloc.h"
#include "scheduler/core/core.h"
#include "scheduler/machine/layout.h"
#include "scheduler/peer.h"
#include "scheduler/segment_table.h"

#define OWNER 0 /* the client that started us; we end when it does */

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
    struct segment_table segments;
};

/* It starts as zero, with its loop open. */
void coordinator_init(struct coordinator *coordinator);
void coordinator_free(struct coordinator *coordinator);

/* These two follow the owner's hello. The owner is welcomed once all workers are ready. */
corelane_status coordinator_plan(struct coordinator *coordinator, const struct hello *hello,
                                 corelane_error *err);
corelane_status coordinator_start(struct coordinator *coordinator, const struct hello *hello,
                                  corelane_error *err);

/* Gives the core an event, and carries out all that follows from it. */
void coordinator_step(struct coordinator *coordinator, const struct event *event);

/* Closes everything, so that the loop ends once the workers have. */
void coordinator_stop(struct coordinator *coordinator);

/* Answers a hello. `failure` is NULL, or says why the client is turned away. */
void coordinator_welcome(struct peer *peer, const corelane_error *failure);

/* Frees the peer, which may be NULL. */
void coordinator_drop_peer(struct peer *peer);

/* Takes the socket to the group's template, which is -1 if it was lost on its way. */
void coordinator_open_group(struct peer *peer, const struct group_request *request, int socket);

/* Only the owner hears it, since a worker's words may be about any client's job. */
__attribute__((format(printf, 2, 3))) void coordinator_warn(struct coordinator *coordinator,
                                                            const char *format, ...);
