#include "client/job.h"

#include <stdlib.h>

#include "client/results.h"
#include "proto/view.h"

void job_unlist(corelane_job *job) {
    if (!job->is_listed)
        return;
    job->is_listed = false;
    job->pool->listed_count--;
    if (job->has_ended)
        TAILQ_REMOVE(&job->pool->ended, job, link);
    pool_update_signal(job->pool);
}

static void forget_block(corelane_job *job) {
    if (job->block_data)
        mappings_close_windows(&job->pool->mappings, job->block_data);
    job->block_data = NULL;
}

static void free_if_over(corelane_job *job) {
    if (job->references > 0 || !job->has_ended)
        return;
    table_remove(&job->pool->jobs, &job->entry);
    job->pool->references--;
    ledger_drop(&job->pool->ledger, job->accesses);
    ledger_forget_block(&job->pool->ledger, &job->uses);
    forget_block(job);
    free(job->title);
    free(job->storage);
    free((char *)job->details.data);
    free(job);
}

/* Sends RELEASE or CANCEL. A pool that cannot would keep the job's memory for ever. */
static void tell(corelane_job *job, enum message_type type, bool may_linger) {
    corelane_error why;
    if (!job->is_revoked && !job->is_released &&
        pool_send(job->pool, &(struct message){type, .id = job->entry.id}, may_linger, &why))
        pool_stop(job->pool, why.status, &why);
}

static void drop_reference(corelane_job *job) {
    if (--job->references > 0)
        return;
    /* Nobody gains from hearing at once of a job that holds no memory. If it was the last to keep
     * a destination's block, the release of that follows, and sends both. */
    bool may_linger = job->has_ended && job->block.bytes == 0;
    tell(job, MESSAGE_RELEASE, may_linger);
    for (uint32_t i = 0; i < job->kept_count; i++)
        drop_reference(job->kept[i]);
    if (job->earlier)
        drop_reference(job->earlier);
    job->earlier = NULL;
    free_if_over(job);
}

void job_take_stage(corelane_job *job, corelane_job *stage, bool may_linger) {
    job->earlier = stage;
    tell(stage, MESSAGE_RELEASE, may_linger);
    stage->is_released = true;
    forget_block(stage);
}

corelane_status job_read_outcome(const corelane_job *job, corelane_error *err) {
    if (!job->has_ended)
        return fail(err, CORELANE_AGAIN, "the job has not ended yet");
    if (job->status == CORELANE_OK)
        return CORELANE_OK;
    return fail(err, job->status, "%s",
                job->storage ? (const char *)job->storage : corelane_status_name(job->status));
}

static void note_end(struct job_watch *watch, const corelane_job *job) {
    if (job->status == CORELANE_OK ||
        (watch->failed_number > 0 && watch->failed_number < job->watch_number))
        return;
    watch->failed_number = job->watch_number;
    watch->cause_id = job->cause_id;
    job_read_outcome(job, &watch->failure);
}

static void mark_ended(corelane_job *job, corelane_status status) {
    corelane_pool *pool = job->pool;
    job->has_ended = true;
    job->status = status;
    pool->unfinished--;
    if (job->watch) {
        TAILQ_REMOVE(&job->watch->unfinished, job, link);
        note_end(job->watch, job);
    }
    if (job->is_listed)
        TAILQ_INSERT_TAIL(&pool->ended, job, link);
    pool_update_signal(pool);
    free_if_over(job);
}

static void keep_stats(corelane_job *job, const struct done *done) {
    corelane_job_stats *stats = &job->stats;
    uint64_t first_ns = UINT64_MAX, last_ns = 0;
    for (size_t i = 0; i < done->part_count; i++) {
        first_ns = done->parts[i].start_ns < first_ns ? done->parts[i].start_ns : first_ns;
        last_ns = done->parts[i].end_ns > last_ns ? done->parts[i].end_ns : last_ns;
    }
    stats->attempts = done->attempts;
    stats->parts = done_split_count(done);
    stats->output_bytes = job->results.block_bytes ?: done->needs.block_bytes;
    stats->scratch_bytes = job->results.scratch_bytes ?: done->needs.scratch_bytes;
    if (done->part_count == 0)
        return;
    stats->worker = (int32_t)done->parts[0].lane;
    stats->queue_ns = first_ns > done->received_ns ? first_ns - done->received_ns : 0;
    stats->run_ns = last_ns - first_ns;
}

/* The caller sees all of its stages as one job. */
static void add_stage_stats(corelane_job_stats *stats, const corelane_job_stats *earlier) {
    stats->attempts = (uint32_t)max_u64(stats->attempts, earlier->attempts > 0) +
                      (uint32_t)minus_u64(earlier->attempts, 1);
    stats->run_ns += earlier->run_ns;
    stats->queue_ns = earlier->queue_ns;
}

static void keep_failure(corelane_job *job, const char *message, struct span details) {
    job->storage = strdup(message);
    char *copy = details.size > 0 ? malloc(details.size) : NULL;
    if (copy)
        job->details = (struct span){memcpy(copy, details.data, details.size), details.size};
}

corelane_status job_take_done(corelane_pool *pool, const struct done *done, corelane_error *err) {
    corelane_job *job = (corelane_job *)table_find(&pool->jobs, done->id);
    if (!job || job->has_ended)
        return fail(err, CORELANE_INVALID, "the coordinator ended a job that was not running");
    TRY(ledger_take_done(&pool->ledger, job->accesses, done, err));
    job->cause_id = done->cause_id;
    struct outcome outcome = done->outcome;
    corelane_error failure;
    if (job->is_revoked)
        outcome = (struct outcome){CORELANE_CANCELLED, "its memory was needed for another job"};
    if (outcome.status == CORELANE_OK && job_keep_results(job, done, &failure) != CORELANE_OK)
        outcome = (struct outcome){failure.status, failure.message};
    if (outcome.status != CORELANE_OK)
        keep_failure(job, outcome.message,
                     outcome.status == done->outcome.status ? done->manifest : (struct span){0});
    if (job->is_released)
        forget_block(job);
    keep_stats(job, done);
    if (!job->is_block) {
        counters_add(&pool->counters, outcome.status, done, &job->results, &job->stats);
        corelane_error warning;
        if (trace_add(&pool->trace, job->title, outcome.status, done, &job->results, &warning) !=
            CORELANE_OK)
            pool_add_warning(pool, warning.message);
    }
    if (job->earlier)
        add_stage_stats(&job->stats, &job->earlier->stats);
    mark_ended(job, outcome.status);
    return CORELANE_OK;
}

/* The job may have been released while the message was on its way. */
void job_take_reclaimed(corelane_pool *pool, uint64_t id) {
    corelane_job *job = (corelane_job *)table_find(&pool->jobs, id);
    if (!job)
        return;
    forget_block(job);
    job->is_reclaimed = true;
    pool->reclaims++;
}

void job_revoke(corelane_job *job) {
    if (!job->has_ended)
        tell(job, MESSAGE_CANCEL, true);
    tell(job, MESSAGE_RELEASE, true);
    forget_block(job);
    job->is_revoked = true;
}

static void end_unfinished(struct table_entry *entry, void *unused) {
    (void)unused;
    corelane_job *job = (corelane_job *)entry;
    if (job->has_ended)
        return;
    corelane_pool *pool = job->pool;
    struct done done = {.outcome = {pool->unfinished_status, pool->end.message}};
    ledger_take_done(&pool->ledger, job->accesses, &done, NULL);
    job->storage = strdup(pool->end.message);
    mark_ended(job, done.outcome.status);
}

void jobs_end_all(corelane_pool *pool) {
    table_each(&pool->jobs, end_unfinished, NULL);
}

/* ---- Asking ---- */

corelane_status job_outcome(corelane_job *job, corelane_error *err) {
    TRY(pool_lock(job->pool, err));
    corelane_status status = job_read_outcome(job, err);
    pool_unlock(job->pool);
    return status;
}

bool job_is_reclaimed(corelane_job *job) {
    if (pool_lock(job->pool, NULL) != CORELANE_OK)
        return false;
    bool is_reclaimed = job->is_reclaimed;
    pool_unlock(job->pool);
    return is_reclaimed;
}

corelane_job *job_find_holder(corelane_job *job, const void *address) {
    for (uint32_t i = 0; i <= job->kept_count; i++) {
        corelane_job *holder = i < job->kept_count ? job->kept[i] : job;
        if (holder->block_data &&
            (uintptr_t)address - (uintptr_t)holder->block_data < holder->block.bytes)
            return holder;
    }
    return NULL;
}

/* ---- Watching ---- */

void job_watch_add(struct job_watch *watch, corelane_job *job) {
    CHECK(pool_lock(job->pool, NULL) == CORELANE_OK && !job->is_listed);
    job->watch_number = ++watch->count;
    watch->last_id = job->entry.id;
    if (job->has_ended) {
        note_end(watch, job);
    } else {
        job->watch = watch;
        TAILQ_INSERT_TAIL(&watch->unfinished, job, link);
    }
    pool_unlock(job->pool);
}

void job_watch_end(struct job_watch *watch, corelane_pool *pool) {
    if (pool_lock(pool, NULL) != CORELANE_OK)
        return;
    corelane_job *job;
    TAILQ_FOREACH(job, &watch->unfinished, link) {
        job->watch = NULL;
    }
    pool_unlock(pool);
}

/* ---- Handles ---- */

bool corelane_job_get_stats(const corelane_job *job, corelane_job_stats *stats) {
    if (!job || !stats || stats->size < sizeof stats->size || pool_lock(job->pool, NULL))
        return false;
    size_t size = stats->size;
    bool has_ended = job->has_ended;
    if (has_ended)
        memcpy(stats, &job->stats, size < sizeof *stats ? size : sizeof *stats);
    stats->size = size;
    pool_unlock(job->pool);
    return has_ended;
}

void *corelane_job_context(const corelane_job *job) {
    return job ? job->context : NULL;
}

void corelane_job_cancel(corelane_job *job) {
    if (!job || pool_lock(job->pool, NULL) != CORELANE_OK)
        return;
    if (!job->has_ended)
        tell(job, MESSAGE_CANCEL, false);
    pool_unlock(job->pool);
}

corelane_job *job_hold(corelane_job *job) {
    if (pool_lock(job->pool, NULL) == CORELANE_OK) {
        job->references++;
        pool_unlock(job->pool);
    }
    return job;
}

static void release(corelane_job *job, bool unlists) {
    if (!job || pool_lock(job->pool, NULL) != CORELANE_OK)
        return;
    corelane_pool *pool = job->pool;
    if (unlists)
        job_unlist(job);
    drop_reference(job);
    pool_unlock(pool);
}

void job_let_go(corelane_job *job) {
    release(job, false);
}

void corelane_job_release(corelane_job *job) {
    release(job, true);
}

void job_abandon(corelane_job *job) {
    corelane_job_cancel(job);
    job_let_go(job);
}
