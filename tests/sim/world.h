/* A simulated machine around the real core: clock, workers, shared memory and clients.
 *
 * The world sees only the core's events and actions, and keeps its own books. It checks each action
 * against them, so any test that runs in it also checks the scheduler's invariants. */
#pragma once

#include "proto/clock.h"
#include "scheduler/core/core.h"
#include "tests/support/check.h"

#define PAGE_BYTES UINT64_C(4096)
#define MAX_INPUTS 8
#define MAX_ORDERS 256                 /* that a worker can have in hand */
#define MAX_LATENCY_NS (2 * NS_PER_MS) /* of a reply */
#define MAX_WORLD_SEGMENTS 512

#define expect(condition, ...) ((condition) ? (void)0 : fail_test(__VA_ARGS__))

enum fate {
    FATE_SUCCEEDS,
    FATE_FAILS,     /* with CORELANE_DATA, in its last part */
    FATE_CRASHES,   /* its worker, in its last part */
    FATE_INSATIABLE /* asks for memory whatever it is given */
};

struct sim_job {
    /* What the test chooses */
    bool is_bare; /* only a request for `block_bytes` */
    bool is_cache_entry, is_stage;
    struct sim_group *group; /* of the Python workers that run it, or NULL */
    uint32_t pinned;         /* the one of them that must, from 1 */
    double waiting_share;    /* of its time, in a Python worker */
    enum fate fate;
    int32_t priority;
    uint32_t timeout_ms, max_attempts;
    uint32_t parts;   /* that it asks for if it may; 0 means 1 */
    uint32_t phases;  /* above 1: it can be split only in this many */
    uint32_t replans; /* it first asks for less than it needs, this many times */
    uint32_t surveys; /* after each, it learns twice as much of its needs, and asks for that */
    const char *step; /* that its AGAIN names, or NULL */
    uint64_t signature, run_ns, block_bytes, scratch_bytes;
    uint64_t spare_bytes; /* of its block, which it turns out not to use */
    struct sim_job *inputs[MAX_INPUTS];
    uint32_t input_count, kept_count;
    struct sim_job *predecessors[MAX_INPUTS];
    uint32_t predecessor_count, source_count;
    bool is_writer;

    /* What becomes of it */
    struct sim_client *client;
    struct sim_job *older; /* all of the world's jobs */
    uint64_t id;
    bool is_released, is_cancelled, has_ended, is_reclaimed, is_forgotten;
    uint64_t cause_id;
    uint32_t holds; /* by its client, by itself until it ends, and by jobs that need its block */
    uint32_t dispatches, orders_out, parts_dealt, parts_written, attempt_parts, deaths;
    uint32_t grants, refusals;
    uint32_t phase;              /* of its last dispatch */
    struct block attempt_block;  /* likewise */
    bool is_starved;             /* its last attempt was not split, and ended in AGAIN */
    uint64_t room_bytes;         /* as its last dispatch said */
    uint32_t lane;               /* of the last dispatch of its first part */
    uint64_t dealt_ns, ended_ns; /* likewise, and of its DONE */
    struct worker *keeper;       /* of its result, which found no memory */
    uint64_t keeper_life;
    struct block block;
    corelane_status status;
    char *message;
};

struct sim_client {
    struct sim_client *older;
    uint32_t number;
    bool is_guest, has_left;
    bool has_work_ahead; /* as it says when it answers a stall */
    uint64_t last_id, last_group_id, unfinished, held_bytes;
    uint64_t stall_number, stalls; /* the number is 0 unless a STALLED is unanswered */
    uint64_t wanted_bytes;         /* of the last STALLED */
    /* Optional. Called after any step that told the client something. */
    void (*on_news)(struct sim_client *client);
    void *context;
};

/* A dispatch, with what was granted since, and then its reply. */
struct order {
    struct sim_job *job;
    struct dispatch dispatch;
    struct result result;
    uint32_t surveys_done;
};

enum worker_state { WORKER_STARTING, WORKER_UP, WORKER_DEAD, WORKER_REAPED, WORKER_RETIRED };

struct worker {
    uint32_t lane;
    enum worker_state state;
    bool is_killed;      /* it still works until it is reaped */
    bool is_killed_busy; /* with orders in hand, whose answers the core then ignores */
    bool is_running, cannot_start;
    bool is_asking; /* the core has its request for memory, and owes it an answer */
    uint64_t life;  /* counts its lane's processes */
    uint64_t scratch_bytes;
    uint64_t heard, sent, finished, given; /* counts of orders, each at most the next */
    struct order *orders;
    struct sim_group *group; /* NULL for a lane's own */
    uint32_t host;           /* the lane whose cores it uses */
    uint32_t failed_starts;
};

struct sim_group {
    struct sim_group *older;
    struct sim_client *client;
    uint64_t id;
    uint32_t size;
    bool is_stateful, is_closed;
    corelane_status end; /* of its jobs, once it has ended */
    struct worker workers[];
};

struct segment {
    struct sim_client *client;
    struct page *pages;
    uint64_t page_count, mapped_bytes;
};

/* Chances, from 0 to 1. */
struct faults {
    double death;          /* of a worker, for each dispatch */
    double stale_reply;    /* a reply comes a second time */
    double start_killed;   /* a starting worker dies */
    double start_hopeless; /* and says that it can never start */
    double segment;        /* cannot be made */
    bool has_delays;       /* replies, reaping, starts and segments take random times */
};

typedef void happening(void *subject, uint64_t tag);

extern struct world {
    struct core *core;
    struct core_config config;
    struct faults faults;
    uint64_t random, now_ns, steps;
    bool is_traced; /* print every event and action */
    const struct event *event;
    struct actions actions;

    struct appointment *agenda;
    size_t agenda_count, agenda_capacity;
    uint64_t appointments_made;

    struct worker *workers;
    struct worker *python_workers[MAX_PYTHON_WORKERS]; /* by number, less the count of lanes */
    struct sim_group *groups;
    bool has_waiting_jobs;
    uint32_t idle_count, retired_count; /* of the lanes' own workers */
    uint64_t last_token;
    struct worker *asker; /* whose request for memory waits for a segment */

    struct sim_client *clients, *numbered[CORE_MAX_CLIENTS];
    struct sim_job *jobs;

    struct segment segments[MAX_WORLD_SEGMENTS];
    struct sim_client *segment_client; /* for which one is being made */
    uint64_t touched_bytes, scratch_bytes, mapped_bytes;
} world;

/* What has happened in all worlds so far, to show that the seeds reach every path. */
extern struct tally {
    uint64_t events, ends[CORELANE_SYSTEM + 1];
    uint64_t splits, replans, stacked, kills, late_replies, retirements, stalls, discards, trims;
    uint64_t unmaps, segments_returned, reclaims, requests_to_give_up;
    uint64_t grants, blocks_replaced, stacked_grants, refusals, split_refusals, segment_waits;
    uint64_t python_dispatches, python_replacements, probes, lanes_shared, results_kept;
    uint64_t later_phases, phases_restarted, phases_ended_early;
    uint64_t ordered_waits, failed_sources, failures_passed, delayed_ends;
    uint64_t results_withdrawn, states_lost, templates_lost;
} tally;

/* world.c */
void world_open(const struct core_config *config, const struct faults *faults, uint64_t seed);
void world_step(const struct event *event);
void world_after(uint64_t delay_ns, happening *happen, void *subject, uint64_t tag);
void world_run_for(uint64_t duration_ns);
void world_run(void);   /* until nothing more can happen */
void world_close(void); /* every client leaves; then nothing may be left behind */
bool world_chance(double chance);
uint64_t world_below(uint64_t count);
uint64_t world_delay_ns(uint64_t most_ns); /* 0 unless the world has delays */

/* clients.c */
struct sim_client *client_join(bool is_guest);
void client_leave(struct sim_client *client);
struct sim_job *client_submit(struct sim_client *client, struct sim_job spec);
void client_release(struct sim_job *job);
void client_cancel(struct sim_job *job);
void client_forget(struct sim_job *job);
void client_answer_stall(struct sim_client *client, const struct sim_job *awaited_or_null);
void client_hear(struct sim_client *client, const struct message *message);
void client_check_room(const struct sim_client *client, uint64_t room_bytes);

/* The longest that a sound worker can take over it, with every delay. */
static inline uint64_t job_longest_ns(const struct sim_job *job) {
    return job->run_ns + (2 + 2 * (uint64_t)job->surveys) * MAX_LATENCY_NS;
}

static inline uint64_t whole_pages(uint64_t bytes) {
    return (bytes + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
}

/* grants.c: the order's `result.needs` are what it asks for. */
void grants_ask(struct worker *worker, struct order *order);
void grants_hear(struct worker *worker, struct order *order, const struct grant *grant);
void grants_abandon(struct worker *worker, struct order *order);
void grants_check(void);

/* workers.c */
void worker_spawn(struct worker *worker);
void worker_hear(struct worker *worker, const struct message *message);
void worker_kill(struct worker *worker);
void worker_retire(struct worker *worker);
void worker_crash(struct worker *worker);
/* As far as the core can know: it has not heard of a death until the worker is reaped. */
bool worker_seems_idle(const struct worker *worker);
const struct sim_job *worker_running_job(struct worker *worker); /* or NULL */

/* groups.c */
struct sim_group *group_start(struct sim_client *client, uint32_t size, bool is_stateful);
void group_stop(struct sim_group *group);
void group_lose_template(struct sim_group *group);
void groups_note_leaving(const struct sim_client *client);
void groups_check_nothing_idles(void);
void groups_free(void);
void python_fork(const struct action *action);
void python_probe(struct worker *worker);
/* Retires the worker, unless the core must replace it. */
void python_note_death(struct worker *worker, bool had_orders);
void python_keep_result(struct worker *worker, struct sim_job *job);
void python_withdraw(const struct worker *worker, uint64_t id);
void python_check_dispatch(const struct worker *worker, struct sim_job *job,
                           const struct dispatch *dispatch);
void python_check_end(const struct sim_job *job);
uint32_t lane_busy_count(uint32_t lane); /* of processes with work in hand */
bool job_has_free_worker(const struct sim_job *job);

/* pages.c */
void pages_make_segment(struct sim_client *client, struct block wanted);
void pages_drop_segment(uint32_t number);
void pages_grant(struct block block, const struct sim_job *job);
void pages_pin(struct block block, const struct sim_job *job, int change);
void pages_write(struct block block, const struct sim_job *job, uint32_t part, uint32_t parts);
void pages_hold(const struct sim_job *job, bool is_held);
void pages_discard(struct block block);
void pages_unmap(struct block block);

/* programs.c: starts a client that does `job_count` random jobs, after `delay_ns`. */
void program_start(bool is_guest, uint32_t job_count, uint64_t delay_ns);
