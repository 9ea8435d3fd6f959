#include "client/wait.h"

#include "client/options.h"
#include "client/private/corelane_python.h"
#include "client/receive.h"
#include "proto/clock.h"

struct job_set {
    corelane_job *const *jobs;
    size_t count;
};

static bool has_one_ended(const corelane_pool *pool, const void *context) {
    (void)pool;
    const struct job_set *set = context;
    for (size_t i = 0; i < set->count; i++)
        if (set->jobs[i]->has_ended)
            return true;
    return false;
}

corelane_status jobs_wait(corelane_pool *pool, corelane_job *const *jobs, size_t count,
                          int timeout_ms, corelane_error *err) {
    TRY(pool_lock(pool, err));
    struct job_set set = {jobs, count};
    struct wait_goal wait = {has_one_ended, &set, count > 0 ? jobs[0]->entry.id : WAIT_FOR_NO_JOB};
    corelane_status status = pool_wait(pool, &wait, count > 0 ? timeout_ms : 0, err);
    pool_unlock(pool);
    return count == 0 && status == CORELANE_AGAIN ? CORELANE_OK : status;
}

corelane_status jobs_poll(corelane_pool *pool) {
    return jobs_wait(pool, NULL, 0, 0, NULL);
}

/* What a caller learns from a wait. */
enum { SEES_END = 1, SEES_FAILURE = 2 };

static corelane_status wait_for_end(corelane_job *job, int timeout_ms, int sees,
                                    corelane_error *err) {
    corelane_pool *pool = job->pool;
    TRY(pool_lock(pool, err));
    struct job_set set = {&job, 1};
    pool_wait(pool, &(struct wait_goal){has_one_ended, &set, job->entry.id}, timeout_ms, NULL);
    if (job->has_ended && (sees & SEES_END))
        job_unlist(job);
    if (job->cause_id && (sees & SEES_FAILURE))
        ledger_see_failure(&pool->ledger, job->accesses, job->entry.id, job->cause_id);
    corelane_status status = job_read_outcome(job, err);
    pool_unlock(pool);
    return status;
}

corelane_status job_wait(corelane_job *job, int timeout_ms, corelane_error *err) {
    return wait_for_end(job, timeout_ms, SEES_FAILURE, err);
}

corelane_status corelane_job_wait(corelane_job *job, int timeout_ms, corelane_error *err) {
    REQUIRE(job);
    return wait_for_end(job, timeout_ms, SEES_END | SEES_FAILURE, err);
}

corelane_status corelane_python_job_poll(corelane_job *job, corelane_error *err) {
    return wait_for_end(job, 0, SEES_END, err);
}

static bool has_id_ended(const corelane_pool *pool, const void *id) {
    const corelane_job *job =
        (const corelane_job *)table_find((struct table *)&pool->jobs, *(const uint64_t *)id);
    return !job || job->has_ended;
}

/* The jobs may have been released, and so may be freed meanwhile. */
static corelane_status wait_for_ids(corelane_pool *pool, const uint64_t *ids, size_t count,
                                    int timeout_ms, corelane_error *err) {
    uint64_t start_ns = clock_now_ns();
    for (size_t i = 0; i < count; i++)
        TRY(pool_wait(pool, &(struct wait_goal){has_id_ended, &ids[i], ids[i]},
                      wait_left_ms(start_ns, timeout_ms), err));
    return CORELANE_OK;
}

corelane_status job_wait_for_writers(corelane_job *holder, const struct footprint *footprint,
                                     int timeout_ms, corelane_error *err) {
    corelane_pool *pool = holder->pool;
    if (pool_lock(pool, NULL) != CORELANE_OK)
        return CORELANE_OK; /* a child of fork() may still read the tensor */
    struct writer ids = {0};
    ledger_find_writers(&pool->ledger, &holder->uses, footprint, &ids);
    corelane_status status = ids.failed
                                 ? fail_memory(err)
                                 : wait_for_ids(pool, (const uint64_t *)ids.data,
                                                ids.size / sizeof(uint64_t), timeout_ms, err);
    if (status == CORELANE_OK)
        status = ledger_tell_failure(&pool->ledger, &holder->uses, footprint, err);
    pool_unlock(pool);
    writer_free(&ids);
    return status;
}

corelane_status job_watch_wait(struct job_watch *watch, corelane_pool *pool, int timeout_ms,
                               corelane_error *err) {
    uint64_t start_ns = clock_now_ns();
    corelane_status status = CORELANE_OK;
    TRY(pool_lock(pool, err));
    while (status == CORELANE_OK && !TAILQ_EMPTY(&watch->unfinished)) {
        uint64_t id = TAILQ_FIRST(&watch->unfinished)->entry.id;
        status = wait_for_ids(pool, &id, 1, wait_left_ms(start_ns, timeout_ms), err);
    }
    if (status == CORELANE_OK && watch->failed_number > 0) {
        ledger_see_failure(&pool->ledger, NULL, watch->last_id, watch->cause_id);
        status = fail(err, watch->failure.status, "graph step %" PRIu64 ": %s",
                      watch->failed_number, watch->failure.message);
    }
    pool_unlock(pool);
    return status;
}

static bool has_next(const corelane_pool *pool, const void *unused) {
    (void)unused;
    return !TAILQ_EMPTY(&pool->ended) || pool->listed_count == 0;
}

corelane_status corelane_pool_next(corelane_pool *pool, int timeout_ms, corelane_job **job,
                                   corelane_error *err) {
    REQUIRE(job);
    *job = NULL;
    REQUIRE(pool);
    TRY(pool_lock(pool, err));
    /* Unread news of other jobs would keep the caller's descriptor readable for ever. */
    if (pool->listed_count == 0)
        pool_take_news(pool);
    struct wait_goal wait = {has_next, .is_idle = pool->notifier.descriptor >= 0};
    corelane_status status = pool_wait(pool, &wait, timeout_ms, err);
    if ((*job = TAILQ_FIRST(&pool->ended)))
        job_unlist(*job);
    else if (status == CORELANE_OK)
        status = pool_check_open(pool, err) ?: fail(err, CORELANE_EMPTY, "no job is left");
    pool_unlock(pool);
    return status;
}
