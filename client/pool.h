/* The inside of a pool. One mutex guards it and all of its jobs. */
#pragma once

#include <pthread.h>
#include <sys/queue.h>

#include "client/counters.h"
#include "client/launch.h"
#include "client/lease.h"
#include "client/ordering/ledger.h"
#include "client/trace.h"
#include "corelane.h"
#include "proto/message.h"
#include "proto/os.h"
#include "proto/table.h"

#define POOL_MAX_WARNINGS 64
#define INTERRUPT_INTERVAL_MS 50

struct corelane_pool {
    pid_t pid;         /* of the process that opened it */
    bool *is_unforked; /* may be NULL, or false without a fork */
    pthread_mutex_t mutex;
    pthread_cond_t news;
    uint64_t references; /* the caller until it closes the pool, each job, waiter and loader */
    corelane_error end;  /* why it takes no more work, once that is so */

    struct child child;
    struct channel channel;
    msgpack_zone zone;  /* for the message in hand */
    struct writer task; /* for the message being sent */
    bool has_reader;    /* a waiting thread reads for all, and does not hold the mutex meanwhile */
    struct mappings mappings;

    bool is_welcomed;
    int workers, threads;
    char *plan_json, *operations_json, *worker_json, *status_json;
    uint64_t budget_bytes, kept_bytes;
    uint64_t statuses_asked, statuses_heard;
    uint64_t stall_number; /* that has not been answered, or 0 */
    struct leases leases;
    /* These three may be read without the mutex. */
    _Atomic uint64_t room_bytes;  /* free in the budget when a job last ended */
    _Atomic uint64_t reclaims;    /* cache entries that the coordinator has taken back */
    _Atomic uint64_t revocations; /* of leases */

    struct table jobs;
    struct ledger ledger;
    uint64_t last_id, last_group, unfinished;
    uint32_t queue_limit, max_attempts;
    bool (*interrupt)(void *context); /* these three never change */
    void *interrupt_context;
    bool interrupts_any_wait;
    uint64_t listed_count;            /* jobs that corelane_pool_next has yet to give */
    TAILQ_HEAD(, corelane_job) ended; /* those of them that have ended */
    struct os_notifier notifier;      /* -1 until the caller asks for a descriptor */

    char *warnings[POOL_MAX_WARNINGS];
    uint64_t warnings_added, warnings_taken;
    struct counters counters;
    struct trace trace;
};

/* Takes the mutex, unless this is a child of fork(), where another thread may have held it. */
corelane_status pool_lock(corelane_pool *pool, corelane_error *err);
/* Frees the pool if nothing refers to it any more. */
void pool_unlock(corelane_pool *pool);

/* The pool stays addressable while it is held, closed or not. These take the mutex. */
void pool_hold(corelane_pool *pool);
void pool_let_go(corelane_pool *pool);
void pool_warn(corelane_pool *pool, const char *text);
uint64_t pool_budget_bytes(corelane_pool *pool);
/* Adds to, and returns, the memory that all of the pool's loaders keep from epoch to epoch. */
uint64_t pool_add_kept_bytes(corelane_pool *pool, int64_t bytes);

/* ---- exchange.c: talking to the coordinator. The caller holds the mutex. ---- */

corelane_status pool_check_open(const corelane_pool *pool, corelane_error *err);

/* With `may_linger`, the message may wait for a later write. */
corelane_status pool_send(corelane_pool *pool, const struct message *message, bool may_linger,
                          corelane_error *err);

#define WAIT_FOR_NO_JOB UINT64_MAX

struct wait_goal {
    bool (*is_over)(const corelane_pool *pool, const void *context);
    const void *context;
    uint64_t job_id; /* that fails if only the caller could make room for it; 0 for any */
    bool is_idle;    /* the caller is waiting in its own event loop, even if this only polls */
};

/* Gives CORELANE_OK once it is over, CORELANE_AGAIN, or why the pool has ended. */
corelane_status pool_wait(corelane_pool *pool, const struct wait_goal *wait, int timeout_ms,
                          corelane_error *err);

/* What is left of a timeout that began at `start_ns`. It needs no mutex. */
int wait_left_ms(uint64_t start_ns, int timeout_ms);

/* Sends what lingers and reads what has come, without waiting. */
void pool_take_news(corelane_pool *pool);

/* Ends the pool's work: unfinished jobs get `job_status`. The first reason holds. */
void pool_end(corelane_pool *pool, corelane_status job_status, const corelane_error *why);

void pool_add_warning(corelane_pool *pool, const char *text);
/* Makes the caller's descriptor agree with the list of ended jobs. */
void pool_update_signal(corelane_pool *pool);
