/* The messages between client, coordinator and worker. docs/protocol.md explains them.
 * A task and a manifest (task.h) pass through the coordinator as bytes that it never reads. */
#pragma once

#include "proto/channel.h"
#include "proto/layout_request.h"
#include "proto/shared.h"

#define PROTOCOL_VERSION 2
#define MAX_PLUGINS 64
#define MAX_DEPENDENCIES 1024      /* jobs that one job reads from or writes into */
#define MAX_PREDECESSORS (1 << 20) /* jobs that one job only waits for */
#define MAX_PHASES 512             /* of a split job */
#define MAX_QUEUE_LIMIT (1u << 22) /* unfinished jobs of one client */
#define MAX_PYTHON_WORKERS 4096    /* of all clients together; a group has at most MAX_WORKERS */
#define MAX_READY_WARNINGS 64      /* of a worker that starts */
#define MAX_DETAILS_BYTES 262144   /* of one failure */

/* The descriptors that a helper program starts with. */
enum { CHANNEL_DESCRIPTOR = 3, PROGRESS_DESCRIPTOR = 4 };

enum message_type {
    MESSAGE_NONE,
    /* From client to coordinator */
    MESSAGE_HELLO,
    MESSAGE_SUBMIT,
    MESSAGE_RELEASE,
    MESSAGE_CANCEL,
    MESSAGE_STUCK,
    MESSAGE_ASK_STATUS,
    /* From coordinator to client */
    MESSAGE_WELCOME,
    MESSAGE_DONE,
    MESSAGE_STALLED,
    MESSAGE_WARNING,
    MESSAGE_STATUS,
    /* From coordinator to both */
    MESSAGE_SEGMENT,
    /* From coordinator to worker */
    MESSAGE_SETUP,
    MESSAGE_DROP_SEGMENT, /* and to the segment's client */
    MESSAGE_TRIM,
    MESSAGE_DISPATCH,
    /* From worker to coordinator */
    MESSAGE_READY,
    MESSAGE_RESULT,
    /* From client to coordinator */
    MESSAGE_ASK_SEGMENT,
    /* From coordinator to client */
    MESSAGE_RECLAIMED,
    /* From coordinator to both */
    MESSAGE_UNMAP,
    /* From worker to coordinator, and the answer */
    MESSAGE_ASK_MEMORY,
    MESSAGE_GRANT,
    /* From client to coordinator */
    MESSAGE_OPEN_GROUP,
    MESSAGE_CLOSE_GROUP,
    /* From coordinator to template, and its two answers */
    MESSAGE_FORK,
    MESSAGE_FORKED,
    MESSAGE_EXITED,
    /* From client to coordinator */
    MESSAGE_FORGET,
    MESSAGE_LAST = MESSAGE_FORGET
};

struct outcome {
    corelane_status status;
    const char *message;
};

/* All but `version` counts only from the client that started the coordinator. */
struct hello {
    uint32_t version;
    struct layout_request layout;
    bool is_plan_only;
    const char *worker_path, *listen_path;
    const char **plugins;
    size_t plugin_count;
};

struct welcome {
    uint32_t version;
    struct outcome outcome;
    int32_t workers, threads;
    const char *plan_json, *operations_json, *worker_json;
};

/* With no task it asks for a block of `block_bytes`. */
struct submit {
    uint64_t id; /* counts up from 1 */
    int32_t priority;
    uint32_t timeout_ms, max_attempts;
    uint64_t signature; /* equal for jobs that likely need the same time and memory */
    uint64_t block_bytes;
    uint64_t *dependencies;
    size_t dependency_count;
    uint32_t kept_count; /* the first dependencies, which hold its outputs and so live as long */
    struct span task;
    /* Only other jobs read its block, which may be taken back while none does. Jobs that name it
     * after that end with CORELANE_EMPTY. */
    bool is_cache_entry;
    /* It exists only for the one job that will name it, and is cancelled with that job. */
    bool is_stage;
    uint64_t group;  /* of the Python workers that run it; 0 for a lane's own worker */
    uint32_t pinned; /* the one of them that must, from 1; 0 for any */
    /* Earlier jobs that must end before it starts, released or not. It fails with the first
     * `source_count` of them, since it reads what they write. */
    uint64_t *predecessors;
    size_t predecessor_count;
    uint32_t source_count;
    /* It never ends before its predecessors. If it fails, it is kept until FORGET. */
    bool is_writer;
};

/* The Python workers that one template forks. The message carries the socket to that template. */
struct group_request {
    uint64_t id; /* counts up from 1 */
    uint32_t size;
    bool is_stateful; /* a worker cannot be replaced, so its death ends the group */
};

/* FORK carries the new worker's socket. FORKED carries its process handle if it has one. */
struct fork_news {
    uint32_t index; /* in the group */
    struct outcome outcome;
    int32_t pid;
    bool has_handle;
    int32_t exit_code; /* EXITED: its status, or minus the signal */
};

struct part_time {
    uint32_t lane;
    uint64_t start_ns, end_ns;
    uint32_t python_worker; /* its place in its group, from 1; 0 for the lane's own worker */
};

struct needs {
    uint64_t block_bytes, scratch_bytes;
    uint32_t parts;
    bool has_phases;
};

struct done {
    uint64_t id;
    struct outcome outcome;
    struct block block;
    struct span manifest; /* or the details of its first cause, if it failed */
    uint64_t received_ns;
    uint32_t attempts;
    struct part_time *parts; /* those of each phase in turn */
    size_t part_count;
    uint64_t room_bytes;  /* what the client could have beside all finished results, caches too */
    struct needs needs;   /* of a job that failed for want of memory */
    uint64_t cause_id;    /* of a job that failed: itself, or the first one that it failed with */
    uint32_t phase_parts; /* in each phase, or 0 if it had none */
};

/* The number of parts that the job was split into. */
static inline uint32_t done_split_count(const struct done *done) {
    return done->phase_parts ?: (uint32_t)done->part_count;
}

/* STALLED says that only memory keeps the client's jobs back. STUCK answers that the caller waits
 * for job `id`, or for any if that is 0. */
struct stall {
    uint64_t number, id;
    bool has_work_ahead;   /* STUCK: the client has work that it could give up */
    uint64_t wanted_bytes; /* STALLED, in answer to that: it should give up this much */
};

struct segment_notice {
    uint32_t segment;
    uint64_t bytes;
    struct ranges ranges; /* to map */
};

struct setup {
    uint32_t version;
    int32_t threads;
    int32_t *cpus, *nodes;
    size_t cpu_count, node_count;
    const char **plugins;
    size_t plugin_count;
    bool wants_reports;
};

struct ready {
    uint32_t version;
    struct outcome outcome;
    const char *operations_json, *worker_json;
    const char **warnings;
    size_t warning_count;
};

struct dependency {
    struct block block;
    struct span manifest;
};

struct dispatch {
    uint64_t token;
    uint32_t part, parts;
    uint32_t max_parts; /* above 1: ask to be split if that pays */
    bool is_quick;      /* expected to take microseconds, so earlier replies may wait for it */
    struct block block; /* the allowance for outputs */
    uint64_t scratch_bytes;
    struct dependency *dependencies;
    size_t dependency_count;
    struct span task;
    /* The most that the job could be given, scratch and block together, if no other job ran and
     * every cache gave way. All parts of a job get the same figure. */
    uint64_t room_bytes;
    uint64_t id; /* the client's, by which a Python worker finds a result that it has kept */
    bool may_have_phases; /* ask for them if that pays */
    uint32_t phase;       /* from 1; 0 if it has none */
};

/* In mid-job. `wanted` has totals, and its `parts` is not read. */
struct memory_request {
    uint64_t token;
    struct needs wanted;
};

/* If granted, the job's whole allowance from now on. A refusal changes nothing. */
struct grant {
    uint64_t token;
    bool is_granted;
    struct block block;
    uint64_t scratch_bytes;
};

/* CORELANE_AGAIN means that the job wants to be dispatched again with its `needs`. The outcome's
 * message may then name the step that has them. */
struct result {
    uint64_t token;
    struct outcome outcome;
    struct needs needs;
    uint64_t used_block_bytes, start_ns, end_ns;
    struct span manifest;       /* or the details of a failure, which only Python reads */
    uint64_t cpu_ns, waited_ns; /* from a Python worker. Waiting for a core counts as neither */
    bool has_next_phase;
};

struct message {
    enum message_type type;
    union {
        struct hello hello;
        struct welcome welcome;
        struct submit submit;
        struct done done;
        struct stall stall;
        struct segment_notice segment; /* SEGMENT, DROP_SEGMENT, ASK_SEGMENT */
        struct setup setup;
        struct ready ready;
        struct dispatch dispatch;
        struct memory_request request;
        struct grant grant;
        struct result result;
        struct group_request group;
        struct fork_news fork;
        struct block block; /* UNMAP */
        uint64_t id;        /* RELEASE, CANCEL, FORGET, RECLAIMED, CLOSE_GROUP */
        uint64_t bytes;     /* TRIM: the scratch to keep */
        const char *text;   /* WARNING, STATUS */
    };
};

/* Queues the message, with a descriptor unless that is -1. It is sent by channel_flush. */
corelane_status message_queue(struct channel *channel, const struct message *message,
                              int descriptor, corelane_error *err);

/* Clears the zone and decodes the next frame that has been read, or gives CORELANE_AGAIN. The
 * message lives until the next call or channel_fill. */
corelane_status message_next(struct channel *channel, msgpack_zone *zone, struct message *message,
                             corelane_error *err);
