/* A job's life in the client: how it ends, who waits for it, and when it is let go. */
#include "client/job.h"

#include <stdlib.h>

#include "client/options.h"
#include "client/private/corelane_python.h"
#include "proto/clock.h"
#include "proto/view.h"

static void unlist(corelane_job *job) {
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
        pool_end(job->pool, why.status, &why);
}

static void drop_reference(corelane_job *job) {
    if (--job->references > 0)
        return;
    /* Nobody gains from hearing at once of a job that holds no memory. If it was the last to keep
     * a destination's block, the release of that follows, and sends both. */
    bool may_linger = job->has_ended && job->block.bytes == 0;
    job->references++; /* sending may end every job, which must not free this one */
    tell(job, MESSAGE_RELEASE, may_linger);
    for (uint32_t i = 0; i < job->kept_count; i++)
        drop_reference(job->kept[i]);
    if (job->earlier)
        drop_reference(job->earlier);
    job->earlier = NULL;
    job->references--;
    free_if_over(job);
}

void job_take_stage(corelane_job *job, corelane_job *stage, bool may_linger) {
    job->earlier = stage;
    tell(stage, MESSAGE_RELEASE, may_linger);
    stage->is_released = true;
    forget_block(stage);
}

static corelane_status read_outcome(const corelane_job *job, corelane_error *err) {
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
    read_outcome(job, &watch->failure);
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
        trace_add(&pool->trace, job->title, outcome.status, done, &job->results);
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

static void end_unfinished(struct table_entry *entry, void *status) {
    corelane_job *job = (corelane_job *)entry;
    if (job->has_ended)
        return;
    corelane_pool *pool = job->pool;
    struct done done = {.outcome = {*(const corelane_status *)status, pool->end.message}};
    ledger_take_done(&pool->ledger, job->accesses, &done, NULL);
    job->storage = strdup(pool->end.message);
    mark_ended(job, done.outcome.status);
}

void jobs_end_all(corelane_pool *pool, corelane_status status) {
    table_each(&pool->jobs, end_unfinished, &status);
}

static void list_block(struct table_entry *entry, void *blocks) {
    const corelane_job *job = (const corelane_job *)entry;
    if (job->block_data)
        writer_add(blocks, &job->block, sizeof job->block);
}

static int compare_blocks(const void *left, const void *right) {
    const struct block *a = left, *b = right;
    if (a->segment != b->segment)
        return a->segment < b->segment ? -1 : 1;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static void discard_between(const corelane_pool *pool, uint32_t segment, uint64_t begin,
                            uint64_t end) {
    if (begin < end)
        mappings_discard(&pool->mappings, (struct block){segment, begin, end - begin});
}

void jobs_keep_only_their_pages(corelane_pool *pool) {
    struct writer list = {0};
    table_each(&pool->jobs, list_block, &list);
    struct block *blocks = (struct block *)list.data;
    size_t count = list.size / sizeof *blocks, next = 0;
    if (count > 0)
        qsort(blocks, count, sizeof *blocks, compare_blocks);
    for (uint32_t segment = 0; segment < pool->mappings.count && !list.failed; segment++) {
        const struct ranges *ranges = &pool->mappings.segments[segment].ranges;
        for (size_t i = 0; i < ranges->count; i++) {
            uint64_t kept_end = ranges->items[i].offset, end = kept_end + ranges->items[i].bytes;
            for (; next < count && blocks[next].segment == segment && blocks[next].offset < end;
                 next++) {
                discard_between(pool, segment, kept_end, blocks[next].offset);
                kept_end = blocks[next].offset + blocks[next].bytes;
            }
            discard_between(pool, segment, kept_end, end);
        }
    }
    writer_free(&list);
}

/* ---- Waiting ---- */

corelane_status job_outcome(corelane_job *job, corelane_error *err) {
    TRY(pool_lock(job->pool, err));
    corelane_status status = read_outcome(job, err);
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

/* What a caller learns from a wait. */
enum { SEES_END = 1, SEES_FAILURE = 2 };

static corelane_status wait_for_end(corelane_job *job, int timeout_ms, int sees,
                                    corelane_error *err) {
    corelane_pool *pool = job->pool;
    TRY(pool_lock(pool, err));
    struct job_set set = {&job, 1};
    pool_wait(pool, &(struct wait_goal){has_one_ended, &set, job->entry.id}, timeout_ms, NULL);
    if (job->has_ended && (sees & SEES_END))
        unlist(job);
    if (job->cause_id && (sees & SEES_FAILURE))
        ledger_see_failure(&pool->ledger, job->accesses, job->entry.id, job->cause_id);
    corelane_status status = read_outcome(job, err);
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

static bool is_over(const corelane_pool *pool, const void *id) {
    const corelane_job *job =
        (const corelane_job *)table_find((struct table *)&pool->jobs, *(const uint64_t *)id);
    return !job || job->has_ended;
}

/* The jobs may have been released, and so may be freed meanwhile. */
static corelane_status wait_for_ids(corelane_pool *pool, const uint64_t *ids, size_t count,
                                    int timeout_ms, corelane_error *err) {
    uint64_t start_ns = clock_now_ns();
    for (size_t i = 0; i < count; i++)
        TRY(pool_wait(pool, &(struct wait_goal){is_over, &ids[i], ids[i]},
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
        unlist(*job);
    else if (status == CORELANE_OK)
        status = pool_check_open(pool, err) ?: fail(err, CORELANE_EMPTY, "no job is left");
    pool_unlock(pool);
    return status;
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
        unlist(job);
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
