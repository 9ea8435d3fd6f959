/* The inside of a job: how it ends, and when it is let go. Nothing here waits. */
#pragma once

#include "client/pool.h"
#include "proto/task.h"

/* Follows how some unlisted jobs end, without holding them or their memory. */
struct job_watch {
    TAILQ_HEAD(, corelane_job) unfinished;
    uint64_t count, last_id;
    uint64_t failed_number, cause_id; /* of the first that failed, counting from 1; or 0 */
    corelane_error failure;
};

struct corelane_job {
    struct table_entry entry;
    corelane_pool *pool;
    uint32_t references; /* at 0 it is released, and it is freed once it has also ended */
    bool has_ended;
    bool is_listed;      /* for corelane_pool_next */
    bool keeps_warnings; /* they do not go into the pool's list */
    bool is_block;       /* a bare request for memory */
    bool is_reclaimed;   /* a cache entry whose block the coordinator has taken back */
    /* Either way, the coordinator has been told to release the job, though it has references. */
    bool is_revoked;                /* it was work ahead, and its memory was needed */
    bool is_released;               /* it is a stage, whose times and warnings are still wanted */
    corelane_job *earlier;          /* the stage before it, or NULL */
    TAILQ_ENTRY(corelane_job) link; /* among the pool's `ended`, or its watch's `unfinished` */
    struct job_watch *watch;
    uint64_t watch_number;
    void *context;
    uint64_t signature;
    char *title; /* only while the pool is traced */

    struct job_accesses *accesses; /* NULL unless its data orders it among others */
    struct resource uses;          /* of its block, by other jobs */

    corelane_status status;
    uint64_t cause_id;
    void *storage;       /* the message, or all that `results` points to */
    struct span details; /* of its failure */
    struct manifest results;
    char *block_data;
    struct block block;
    corelane_job_stats stats;

    uint32_t kept_count;
    corelane_job *kept[]; /* whose blocks hold its destinations */
};

/* ---- The caller holds the pool's mutex. ---- */

corelane_status job_take_done(corelane_pool *pool, const struct done *done, corelane_error *err);
void job_take_reclaimed(corelane_pool *pool, uint64_t id);
/* Cancels the job and releases its memory. Its handle can then only be waited for or let go. */
void job_revoke(corelane_job *job);
/* Makes `stage` the job's own, and lets the coordinator free its memory once that has been read. */
void job_take_stage(corelane_job *job, corelane_job *stage, bool may_linger);
/* For a pool that has been stopped. */
void jobs_end_all(corelane_pool *pool);
/* corelane_pool_next then no longer gives the job. */
void job_unlist(corelane_job *job);
/* How the job ended, or CORELANE_AGAIN, as of the last wait on its pool. */
corelane_status job_read_outcome(const corelane_job *job, corelane_error *err);

/* ---- These take the mutex. ---- */

corelane_job *job_hold(corelane_job *job);
/* Both take NULL. Abandoning cancels first. */
void job_let_go(corelane_job *job);
void job_abandon(corelane_job *job);

void job_watch_add(struct job_watch *watch, corelane_job *job);
void job_watch_end(struct job_watch *watch, corelane_pool *pool);

/* As job_read_outcome. */
corelane_status job_outcome(corelane_job *job, corelane_error *err);

bool job_is_reclaimed(corelane_job *job);

/* Of a job that is known to have ended: it needs more than the whole budget. */
static inline bool job_can_never_fit(const corelane_job *job) {
    for (; job; job = job->earlier)
        if (job->stats.output_bytes + job->stats.scratch_bytes > job->pool->budget_bytes)
            return true;
    return false;
}

/* ---- Of a job that is known to have ended well, and so no longer changes. ---- */

static inline const struct manifest *job_results(const corelane_job *job) {
    return &job->results;
}

static inline void *job_block_data(const corelane_job *job) {
    return job->block_data;
}

/* The job itself or one that it keeps, whichever has `address` in its block; else NULL. */
corelane_job *job_find_holder(corelane_job *job, const void *address);
