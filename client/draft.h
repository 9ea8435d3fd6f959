/* A job being put together, and its way to the coordinator. */
#pragma once

#include "client/job.h"

/* Starts as zero, but for the zone. */
struct job_draft {
    msgpack_zone *zone; /* holds the task's arrays */
    struct task task;
    uint32_t dependency_count, destination_holder_count;
    int32_t priority;
    uint32_t timeout_ms;
    const char *title; /* for the trace; default: the first input's path */
    void *context;
    bool is_listed;                /* for corelane_pool_next */
    bool is_ordered;               /* among the jobs that touch the same data */
    bool keeps_warnings;           /* they do not go into the pool's list */
    bool is_cache_entry;           /* the coordinator may take its block back */
    bool may_fail_busy, is_urgent; /* by default it blocks, and may linger */
    uint64_t group;                /* of the Python workers that run it, or 0 */
    uint32_t pinned;               /* the one of them that must, from 1; or 0 */
    uint32_t max_attempts;         /* default: the pool's */
    bool is_stage;                 /* for a later job, which will have it as `earlier` */
    corelane_job *earlier; /* whose reference the job takes over if it is submitted, or NULL */
    corelane_job *dependencies[2 * MAX_KEYS]; /* those that hold destinations come first */
};

/* Gives the task this many zeroed inputs, or destinations. */
corelane_status draft_make_inputs(struct job_draft *draft, size_t count, corelane_error *err);
corelane_status draft_make_destinations(struct job_draft *draft, size_t count, corelane_error *err);

/* Returns the number by which the task's references name `job`, which is held until the submit. */
uint32_t draft_depend(struct job_draft *draft, corelane_job *job);

const char *draft_title(const struct job_draft *draft);

corelane_status draft_submit(const struct job_draft *draft, corelane_pool *pool, corelane_job **job,
                             corelane_error *err);

/* Asks for a block of shared memory, which jobs can name before it exists. The request may linger.
 */
corelane_status block_submit(corelane_pool *pool, uint64_t bytes, corelane_job **job,
                             corelane_error *err);
