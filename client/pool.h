/* The inside of a pool, and sending to its coordinator. One mutex guards a pool and all its jobs.
 *
 * Sending never changes a job. If it fails, it only stops the pool, and the next wait then ends the
 * jobs (receive.h). */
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
    bool *is_unforked; /* if this is true, there has been no fork; it may be NULL */
    pthread_mutex_t mutex;
    pthread_cond_t news;
    uint64_t references; /* the caller until it closes the pool, each job, waiter and loader */
    corelane_error end;  /* why it takes no more work, once that is so */
    corelane_status unfinished_status; /* with which its unfinished jobs then end */

    struct child child;
    struct channel channel;
    msgpack_zone zone;  /* for the message in hand */
    struct writer task; /* for the message being sent */
    bool has_reader;    /* a waiting thread reads for all, and does not hold the mutex meanwhile */
    struct mappings mappings;

    bool is_welcomed;
    int workers, threads;
    char *plan_json, *operations_json, *worker_json, *status_json;
    uint64_t budget_bytes; /* what this program may use; it never changes */
    uint64_t statuses_asked, statuses_heard;
    uint64_t stall_number; /* that has not been answered, or 0 */
    struct leases leases;
    /* These four need no mutex. */
    _Atomic uint64_t kept_bytes;  /* that all of its loaders keep from epoch to epoch */
    _Atomic uint64_t room_bytes;  /* free in the budget when a job last ended */
    _Atomic uint64_t reclaims;    /* cache entries that the coordinator has taken back */
    _Atomic uint64_t revocations; /* of leases */

    struct table jobs;
    struct ledger ledger;
    uint64_t last_id, last_group, unfinished;
    uint32_t queue_limit, max_attempts;
    bool (*interrupt)(void *context); /* these three never change */
    void *interrupt_context;
    bool interrupt_coordinator_waits;
    uint64_t listed_count;            /* jobs that corelane_pool_next has yet to give */
    TAILQ_HEAD(, corelane_job) ended; /* those of them that have ended */
    struct os_notifier notifier;      /* -1 until the caller asks for a descriptor */

    char *warnings[POOL_MAX_WARNINGS];
    uint64_t warnings_added, warnings_taken;
    struct counters counters;
    struct trace trace;
};

/* A pool with one reference and no coordinator yet. */
corelane_status pool_create(corelane_pool **made, corelane_error *err);

/* Takes the mutex, unless this is a child of fork(), where another thread may have held it. */
corelane_status pool_lock(corelane_pool *pool, corelane_error *err);
/* Frees the pool if nothing refers to it any more. */
void pool_unlock(corelane_pool *pool);

/* The pool stays addressable while it is held, closed or not. These take the mutex. */
void pool_hold(corelane_pool *pool);
void pool_let_go(corelane_pool *pool);
void pool_warn(corelane_pool *pool, const char *text);

/* ---- The caller holds the mutex. ---- */

/* Gives why the pool has stopped, or CORELANE_OK. */
corelane_status pool_check_open(const corelane_pool *pool, corelane_error *err);

/* The pool takes no more work. The first reason holds. */
void pool_stop(corelane_pool *pool, corelane_status unfinished_status, const corelane_error *why);

/* With `may_linger`, the message may wait for a later write, or for a flush. */
corelane_status pool_send(corelane_pool *pool, const struct message *message, bool may_linger,
                          corelane_error *err);
void pool_flush(corelane_pool *pool);

void pool_add_warning(corelane_pool *pool, const char *text);

/* Makes the caller's descriptor agree with the list of ended jobs. */
void pool_update_signal(corelane_pool *pool);
