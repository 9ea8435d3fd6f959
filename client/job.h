/* The inside of a job, and how the library's own parts follow theirs. */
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
    bool keeps_warnings; /* from the pool's list */
    bool is_block;       /* a bare request for memory */
    bool is_revoked;     /* the coordinator has been told to release it, though it has references */
    bool is_reclaimed;   /* a cache entry whose block the coordinator has taken back */
    bool is_released;    /* likewise, but as a stage, whose times and warnings are still wanted */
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
void jobs_end_all(corelane_pool *pool, corelane_status status);
/* For a closed pool: gives back all shared memory but the blocks that are still held. */
void jobs_keep_only_their_pages(corelane_pool *pool);

/* ---- These take the mutex. ---- */

corelane_job *job_hold(corelane_job *job);
/* Both take NULL. Abandoning cancels first. */
void job_let_go(corelane_job *job);
void job_abandon(corelane_job *job);

/* Like corelane_job_wait, but the job stays listed. */
corelane_status job_wait(corelane_job *job, int timeout_ms, corelane_error *err);

/* Waits for the jobs submitted so far that write to this part of the holder's block. */
corelane_status job_wait_for_writers(corelane_job *holder, const struct footprint *footprint,
                                     int timeout_ms, corelane_error *err);

void job_watch_add(struct job_watch *watch, corelane_job *job);
/* Waits for all its jobs, and returns the failure of the first that failed. */
corelane_status job_watch_wait(struct job_watch *watch, corelane_pool *pool, int timeout_ms,
                               corelane_error *err);
void job_watch_end(struct job_watch *watch, corelane_pool *pool);

/* How the job ended, or CORELANE_AGAIN, as of the last wait on its pool. */
corelane_status job_outcome(corelane_job *job, corelane_error *err);

bool job_is_reclaimed(corelane_job *job);

/* Takes in what the coordinator has said, and waits until one of the jobs, if any, has ended. */
corelane_status jobs_wait(corelane_pool *pool, corelane_job *const *jobs, size_t count,
                          int timeout_ms, corelane_error *err);

/* Of a job that is known to have ended: it needs more than the whole budget. */
static inline bool job_can_never_fit(const corelane_job *job) {
    for (; job; job = job->earlier)
        if (job->stats.output_bytes + job->stats.scratch_bytes > pool_budget_bytes(job->pool))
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

/* The outputs' size, which is in whole pages unless they travel in the job's frames. */
uint64_t results_bytes(const struct manifest *results);

/* About how much memory the library and the coordinator use, outside the budget, to keep track of a
 * job with these results. */
uint64_t job_record_bytes(const struct manifest *results);

/* The job itself or one that it keeps, whichever has `address` in its block; else NULL. */
corelane_job *job_find_holder(corelane_job *job, const void *address);

/* results.c: keeps a copy of the manifest, with each output's view pointing at its data. */
corelane_status job_keep_results(corelane_job *job, const struct done *done, corelane_error *err);
