/* What the core remembers. Its files call only those that come earlier in this list: actions,
 * budget, caches, lane, load, graph, segments, attempt, abort, groups, dispatch, stall, schedule,
 * grant and core. */
#pragma once

#include "proto/clock.h"
#include "proto/integers.h"
#include "proto/table.h"
#include "scheduler/core/alloc.h"
#include "scheduler/core/arena.h"
#include "scheduler/core/core.h"
#include "scheduler/core/queue.h"

#define LANE_MAX_SLOTS 128 /* dispatches that one worker has not answered */
#define HISTORY_SIZE 1024
#define MAX_FAILED_STARTS 16 /* of one worker, in a row */

/* A job's load is the part of its time in which it computes, out of LOAD_FULL. A lane whose Python
 * jobs come to LOAD_TAKEN together starts no further job that computes. */
#define LOAD_FULL 1024
#define LOAD_TAKEN 768

enum job_state {
    JOB_BLOCKED, /* until its inputs exist and its predecessors have ended */
    JOB_READY,   /* until a lane is free */
    JOB_STARVED, /* until the memory that it asked for, and a lane, are free */
    JOB_RUNNING, /* it has its memory, and its parts are on lanes or next in line for them */
    JOB_ENDED
};

enum edge_kind {
    EDGE_VALUE,  /* `from` reads or writes into the result of `to`, and keeps that alive */
    EDGE_SOURCE, /* it waits for `to`, and fails with it */
    EDGE_ORDER   /* it only waits */
};

struct edge {
    enum edge_kind kind;
    bool is_linked;
    struct job *from, *to; /* `to` is NULL once it has been let go */
    LIST_ENTRY(edge) link; /* among to's dependants, until one of the two ends */
};

struct job {
    struct table_entry entry; /* the client's id for it, for as long as a submit may name it */
    struct client *client;
    enum job_state state;
    uint32_t references; /* the client, each value edge to it, and itself while `is_awaitable` */
    int32_t priority;
    uint32_t depth; /* the longest run of jobs that it had to wait for */
    size_t heap_index;
    TAILQ_ENTRY(job) link; /* in a queue, `dealing`, `ending`, `reclaimable` or `garbage` */

    /* Its first `edge_count` edges are for values, and those to its predecessors follow. */
    uint32_t edge_count, kept_count;
    uint32_t inputs_pending, predecessors_pending;
    bool is_released, is_writer;
    bool is_awaitable; /* it has not ended, or is a failed writer that has not been forgotten */
    uint32_t readers;  /* unfinished jobs that depend on it */
    uint64_t feeding_bytes; /* its block, while that is an intermediate: computed, and to be read */
    int32_t warm_lane;      /* that wrote its latest input, or -1 */
    struct edge *edges;
    LIST_HEAD(, edge) dependants;

    struct group *group; /* whose Python workers run it, or NULL */
    struct lane *worker; /* the one of them that has it in hand, or that it must go to; or NULL */
    bool is_pinned;      /* to that worker, for all attempts */
    bool is_parked;      /* that worker keeps its result until there is memory for it */
    bool is_stage;

    struct span task; /* empty for a bare request for memory */
    uint64_t signature, received_ns;
    uint32_t timeout_ms, attempts, max_attempts, replans;

    struct needs needs;  /* of the attempt in hand, or of the next if `is_planned` */
    struct needs asked;  /* the most that any of its workers asked for */
    char *needy_step;    /* as named by the AGAIN that asked for the most, or NULL */
    uint64_t room_bytes; /* that the attempt in hand was told of */
    struct extent *extent;
    uint32_t parts_dealt, parts_out;
    bool is_planned;             /* `needs` came from a worker or the client, not from history */
    bool must_repeat, is_blamed; /* of the attempt in hand */
    bool is_doomed;              /* its failure is decided, whatever its workers say */
    bool is_inherited;           /* it failed because an input did */
    bool is_cache_entry;         /* as submitted, until it is released or reclaimed */
    bool is_reclaimable;         /* it also has a block, which only its client refers to */
    struct part_time *times, only_time; /* those of earlier phases come first */
    /* Of the attempt in hand. `phase` counts from 1, and is 0 if it has none. */
    uint32_t phase, phase_parts;
    uint32_t parts_continuing; /* that have asked for the next phase; their scratch is promised */
    uint64_t spent_ns;         /* of its timeout, by earlier phases */
    bool is_denied_phases;
    uint64_t used_block_bytes;
    uint32_t load; /* as its last result showed */

    corelane_status status;
    uint32_t failed_part;
    uint64_t cause_id; /* the job that it failed with, or itself */
    char *text;        /* the manifest, or the message if it failed */
    size_t text_bytes;
    struct span details; /* of its failure */
};

enum { ARENA_SMALL, ARENA_LARGE, ARENA_COUNT };

struct client {
    uint32_t number;
    bool is_guest, has_left;
    bool is_passed; /* has nothing more to start in this round */
    TAILQ_ENTRY(client) link;
    struct table jobs;
    struct queue ready, starved; /* Python jobs that are ready wait in their group instead */
    uint64_t ready_count;        /* those too */
    LIST_HEAD(, group) groups;
    uint64_t last_group_id;
    struct job_list dealing;
    struct job_list reclaimable; /* the last to have been used comes first */
    struct arena arenas[ARENA_COUNT];
    uint64_t last_id, unfinished, running, finished;
    uint64_t settled_bytes; /* blocks of jobs that have ended */
    uint64_t feeding_bytes, reclaimable_bytes;
    uint64_t busy_ns, share_ns;

    uint64_t stall_number, stall_since_ns; /* the time is 0 unless it is stalled */
    uint64_t remind_ns;                    /* when to ask again whether the caller still waits */
    bool lets_one_pass;                    /* the next starved job to start may be out of order */
    uint64_t awaited_id;
};

enum lane_state { LANE_STARTING, LANE_IDLE, LANE_BUSY, LANE_KILLED, LANE_RETIRED };

struct slot {
    struct job *job;
    uint64_t token, deadline_ns, expected_ns;
    uint32_t part;
};

/* A lane with its own worker, or else a Python worker, which borrows the cores of its `host`. */
struct lane {
    uint32_t number;
    enum lane_state state;
    struct lane_list *list; /* `idle`, `open`, `busy_python` or NULL */
    TAILQ_ENTRY(lane) link;
    uint32_t first_slot, slot_count;
    uint64_t queued_ns, scratch_bytes, killed_ns;
    uint32_t failed_starts;
    uint64_t jobs, busy_ns, restarts;
    uint32_t python_count, python_load; /* of the Python workers that it hosts */

    /* Of a Python worker. */
    struct group *group;
    struct lane *host;
    struct queue pinned;          /* ready jobs that only it may run */
    uint32_t load, expected_load; /* as counted in its host, and as its job's history says */
    uint64_t probe_ns, probe_interval_ns;
    bool was_waiting; /* at the last probe */

    struct slot slots[LANE_MAX_SLOTS];
};

/* The Python workers of one template. It is freed once it is closed and has no job or worker. */
struct group {
    uint64_t id;
    struct client *client;
    LIST_ENTRY(group) link;
    bool is_stateful, is_closed;
    corelane_error end; /* why its jobs fail, once that is so */
    uint64_t unfinished, pinned_count;
    struct queue ready;
    uint32_t size, live_count;
    struct lane workers[];
};

/* What the last job with this signature took. */
struct history {
    uint64_t signature, run_ns;
    struct needs needs;
    uint32_t load;
};

struct segment_use {
    struct arena *arena; /* NULL if the number is free */
    uint64_t mapped_bytes;
};

/* The segment that is being made. No job starts meanwhile. */
struct segment_order {
    struct client *client; /* NULL if there is none */
    struct arena *arena;
    struct job *job; /* that fails without it, or NULL */
    struct block block;
};

/* A request for memory whose answer waits for the segment that is being made. */
struct open_request {
    struct lane *lane; /* NULL if there is none */
    struct memory_request request;
};

struct core {
    struct core_config config;
    uint64_t now_ns, deadline_ns, last_token;
    struct actions *out;
    msgpack_zone zone; /* for the actions of one step */

    struct client *numbered[CORE_MAX_CLIENTS];
    TAILQ_HEAD(, client) clients; /* also those that left while a job of theirs was on a lane */
    uint32_t client_count;
    uint64_t share_floor_ns, running;
    struct job_list ending, garbage;

    struct lane *lanes;
    TAILQ_HEAD(lane_list, lane) idle, open; /* `open` lanes are busy, but not for long */
    struct lane_list busy_python;
    struct lane *python_workers[MAX_PYTHON_WORKERS]; /* by number, less the count of lanes */
    uint32_t python_count;
    uint32_t retired_count;
    char retired_reason[CORELANE_MESSAGE_BYTES];

    uint64_t block_bytes, warm_bytes, settled_bytes, reclaimable_bytes, peak_bytes;
    uint64_t scratch_bytes, idle_scratch_bytes; /* kept by all lanes, and by the idle ones */
    uint64_t promised_bytes;                    /* scratch for parts that are not dealt yet */

    uint64_t mapped_bytes;
    struct segment_order ordered;
    struct open_request open_request;
    struct segment_use segments[MAX_SEGMENTS];

    struct history history[HISTORY_SIZE];
};

static inline bool job_precedes(const struct job *a, const struct job *b) {
    if (a->priority != b->priority)
        return a->priority > b->priority;
    return a->depth != b->depth ? a->depth > b->depth : a->entry.id < b->entry.id;
}

/* Of the phase in hand. */
static inline struct part_time *job_part_time(const struct job *job, uint32_t part) {
    return &job->times[(job->phase > 0 ? job->phase - 1 : 0) * job->phase_parts + part];
}

static inline uint64_t needs_bytes(const struct needs *needs) {
    return needs->block_bytes + needs->scratch_bytes * needs->parts;
}

/* Unsplit, a job needs one lane's scratch instead of many. */
static inline uint64_t needs_least_bytes(const struct needs *needs) {
    return needs->block_bytes + needs->scratch_bytes;
}

static inline struct arena *client_arena_for(const struct core *core, struct client *client,
                                             uint64_t block_bytes) {
    bool is_small = block_bytes < core->config.small_block_bytes;
    return &client->arenas[is_small ? ARENA_SMALL : ARENA_LARGE];
}

static inline uint64_t client_block_bytes(const struct client *client) {
    return client->arenas[ARENA_SMALL].bytes[EXTENT_USED] +
           client->arenas[ARENA_LARGE].bytes[EXTENT_USED];
}

static inline struct slot *lane_slot(struct lane *lane, uint32_t index) {
    return &lane->slots[(lane->first_slot + index) % LANE_MAX_SLOTS];
}

/* Its cores are computing, for its own worker or for Python workers. */
static inline bool lane_is_taken(const struct lane *lane) {
    return lane->state == LANE_BUSY || lane->state == LANE_KILLED ||
           lane->python_load >= LOAD_TAKEN;
}
