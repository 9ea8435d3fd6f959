/* The scheduler's policy: which job runs on which lane, with what memory, and what a fault costs.
 * It takes an event and a time and returns actions. It has no I/O, clock or thread.
 *
 * Events and actions name a worker by `lane`. A lane's own worker has the lane's number. Python
 * workers have the numbers from the count of lanes on, which ACTION_FORK gives out. */
#pragma once

#include "proto/message.h"

#define CORE_MAX_CLIENTS 256
#define CORE_NEVER UINT64_MAX

struct core_config {
    uint32_t lane_count;
    uint64_t budget_bytes;
    uint64_t segment_bytes;     /* of a client's first segment; later ones double */
    uint64_t max_segment_bytes; /* where the doubling stops */
    uint64_t small_block_bytes; /* blocks below this size have segments of their own */
};

enum event_kind {
    EVENT_TICK, /* the time that core_deadline_ns named has come */
    EVENT_CLIENT_JOINED,
    EVENT_CLIENT_LEFT,
    EVENT_SUBMIT,
    EVENT_RELEASE,
    EVENT_CANCEL,
    EVENT_FORGET,
    EVENT_STUCK,
    EVENT_SEGMENT_MADE, /* or not: the answer to ACTION_MAKE_SEGMENT */
    EVENT_LANE_READY,
    EVENT_ASK_MEMORY,
    EVENT_RESULT,
    EVENT_LANE_DIED, /* and was reaped, so it can no longer touch memory */
    EVENT_OPEN_GROUP,
    EVENT_CLOSE_GROUP,
    EVENT_GROUP_LOST, /* its template is gone */
    EVENT_PROBED      /* the answer to ACTION_PROBE */
};

struct event {
    enum event_kind kind;
    uint32_t client; /* below CORE_MAX_CLIENTS; reusable after CLIENT_LEFT */
    uint32_t lane;
    bool is_guest;     /* CLIENT_JOINED: shares the coordinator, so may not take all its memory */
    bool cannot_start; /* LANE_DIED: trying again would not help */
    bool is_waiting;   /* PROBED: the worker is asleep */
    uint64_t id;       /* the job or the group. LANE_DIED: the token in hand, or 0 */
    const char *text;  /* LANE_DIED, GROUP_LOST: how. SEGMENT_MADE: NULL, or why not */
    const char *doing; /* LANE_DIED: the step and input in hand, or NULL */
    const struct submit *submit;
    const struct stall *stall;
    const struct memory_request *request;
    const struct result *result;
    const struct group_request *group;
};

enum action_kind {
    ACTION_TELL_CLIENT,  /* send `message`: DONE, STALLED or RECLAIMED */
    ACTION_TELL_LANE,    /* send `message`: DISPATCH, GRANT, TRIM or RELEASE */
    ACTION_EVICT_CLIENT, /* it broke the protocol as `message.text` says */
    ACTION_SPAWN,
    ACTION_RETIRE, /* the lane's worker cannot start, as `message.text` says */
    ACTION_KILL,
    ACTION_MAKE_SEGMENT, /* `block` gives its number and size; it belongs to `client` */
    ACTION_DROP_SEGMENT,
    ACTION_DISCARD_PAGES,
    ACTION_UNMAP, /* `block` is never used again, and has no pages */
    ACTION_FORK,  /* a Python worker of `client`, at `place`. It will be known as `lane` */
    ACTION_PROBE  /* look whether this Python worker waits or computes */
};

struct python_place {
    uint64_t group;
    uint32_t index; /* in the group */
    uint32_t host;  /* the lane whose cores it uses */
};

struct action {
    enum action_kind kind;
    uint32_t client, lane;
    struct block block;
    struct message message;
    struct python_place place;
};

/* To be carried out in order, before the next step. They point into the core until then. */
struct actions {
    struct action *items;
    size_t count, capacity;
};

/* Every lane begins as starting: the caller spawns the first workers. */
struct core *core_create(const struct core_config *config);
void core_destroy(struct core *core);

void core_step(struct core *core, const struct event *event, uint64_t now_ns, struct actions *out);
uint64_t core_deadline_ns(const struct core *core);

struct memory_status {
    uint64_t budget_bytes;
    uint64_t block_bytes;   /* that jobs and clients hold */
    uint64_t idle_bytes;    /* touched pages kept for reuse */
    uint64_t scratch_bytes; /* kept by workers, or promised to them */
    uint64_t peak_bytes;    /* the most that those three have come to */
    uint64_t cache_bytes;   /* those of the blocks that could be taken back now */
    uint64_t mapped_bytes;  /* the address space of all segments */
};

struct lane_status {
    const char *state;
    bool is_idle;
    int client; /* whose job it runs, or -1 */
    uint64_t jobs, busy_ns, restarts;
    uint64_t dealt_ns; /* of the job in hand, whose time `busy_ns` lacks; else CORE_NEVER */
};

struct client_status {
    uint64_t running, ready, waiting_for_memory, unfinished, finished, busy_ns, block_bytes;
};

struct memory_status core_memory_status(const struct core *core);
struct lane_status core_lane_status(const struct core *core, uint32_t lane);
struct client_status core_client_status(const struct core *core, uint32_t client);
