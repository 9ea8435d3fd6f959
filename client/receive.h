/* Taking in the coordinator's messages. The library has no thread of its own, so whichever caller
 * is waiting reads for all of them. The caller holds the pool's mutex. */
#pragma once

#include "client/pool.h"

#define WAIT_FOR_NO_JOB UINT64_MAX

struct wait_goal {
    bool (*is_over)(const corelane_pool *pool, const void *context);
    const void *context;
    uint64_t job_id; /* that fails if only the caller could make room for it; 0 for any */
    bool is_idle;    /* the caller is waiting in its own event loop, even if this only polls */
};

/* Gives CORELANE_OK once it is over, CORELANE_AGAIN, or why the pool has stopped. */
corelane_status pool_wait(corelane_pool *pool, const struct wait_goal *wait, int timeout_ms,
                          corelane_error *err);

/* The same with no timeout, for an answer of the coordinator itself. That may be stalled or
 * stopped, so the pool's `interrupt` may end the wait. */
corelane_status pool_await_answer(corelane_pool *pool, const struct wait_goal *wait,
                                  corelane_error *err);

/* Sends what lingers and reads what has come, without waiting. */
void pool_take_news(corelane_pool *pool);

/* For a pool that has been stopped: reaps its coordinator, and ends its unfinished jobs. */
void pool_finish(corelane_pool *pool);

/* What is left of a timeout that began at `start_ns`. It needs no mutex. */
int wait_left_ms(uint64_t start_ns, int timeout_ms);
