#include "client/receive.h"

#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "client/job.h"
#include "proto/clock.h"

#define NEVER UINT64_MAX

void pool_finish(corelane_pool *pool) {
    bool has_lost_coordinator = pool->unfinished_status == CORELANE_CLOSED;
    launch_reap(&pool->child, has_lost_coordinator ? &pool->end : NULL);
    if (pool->unfinished > 0)
        jobs_end_all(pool);
    pthread_cond_broadcast(&pool->news);
}

/* ---- Messages ---- */

static bool replace_text(char **text, const char *with) {
    free(*text);
    return (*text = strdup(with)) != NULL;
}

static corelane_status take_welcome(corelane_pool *pool, const struct welcome *welcome,
                                    corelane_error *err) {
    if (welcome->outcome.status != CORELANE_OK)
        return fail(err, welcome->outcome.status, "%s", welcome->outcome.message);
    pool->workers = welcome->workers;
    pool->threads = welcome->threads;
    pool->is_welcomed = replace_text(&pool->plan_json, welcome->plan_json) &&
                        replace_text(&pool->operations_json, welcome->operations_json) &&
                        replace_text(&pool->worker_json, welcome->worker_json);
    return pool->is_welcomed ? CORELANE_OK : fail_memory(err);
}

/* A segment is lost if it comes while the process has no free descriptor. This job then fails, and
 * we ask for the segment again for the sake of later jobs. */
static corelane_status take_done(corelane_pool *pool, const struct done *done,
                                 corelane_error *err) {
    struct message ask = {MESSAGE_ASK_SEGMENT, .segment.segment = done->block.segment};
    if (done->block.bytes > 0 && !mappings_has(&pool->mappings, done->block.segment))
        TRY(message_queue(&pool->channel, &ask, -1, err));
    pool->room_bytes = done->room_bytes;
    return job_take_done(pool, done, err);
}

static corelane_status take_segment(corelane_pool *pool, struct segment_notice notice,
                                    corelane_error *err) {
    int descriptor = channel_take_descriptor(&pool->channel);
    if (!mappings_has(&pool->mappings, notice.segment))
        return mappings_add(&pool->mappings, notice.segment, notice.bytes, notice.ranges,
                            descriptor, err);
    /* Several jobs have asked for it. */
    if (descriptor >= 0)
        close(descriptor);
    return CORELANE_OK;
}

static corelane_status take_message(corelane_pool *pool, const struct message *message,
                                    corelane_error *err) {
    if (message->type == MESSAGE_DONE)
        return take_done(pool, &message->done, err);
    if (message->type == MESSAGE_WELCOME)
        return take_welcome(pool, &message->welcome, err);
    if (message->type == MESSAGE_SEGMENT)
        return take_segment(pool, message->segment, err);
    if (message->type == MESSAGE_STALLED) {
        pool->stall_number = message->stall.number;
        leases_revoke(pool, message->stall.wanted_bytes);
    } else if (message->type == MESSAGE_RECLAIMED) {
        job_take_reclaimed(pool, message->id);
    } else if (message->type == MESSAGE_UNMAP) {
        mappings_cut(&pool->mappings, message->block);
    } else if (message->type == MESSAGE_DROP_SEGMENT) {
        mappings_drop(&pool->mappings, message->segment.segment);
    } else if (message->type == MESSAGE_WARNING) {
        pool_add_warning(pool, message->text);
    } else if (message->type == MESSAGE_STATUS) {
        replace_text(&pool->status_json, message->text);
        pool->statuses_heard++;
    }
    return CORELANE_OK; /* a later coordinator may say more than we know of */
}

/* ---- Waiting ---- */

static corelane_status receive(struct channel *channel, int timeout_ms, corelane_error *err) {
    struct pollfd readable = {channel->socket, POLLIN, 0};
    if (timeout_ms > 0 && poll(&readable, 1, timeout_ms) <= 0)
        return CORELANE_AGAIN;
    return channel_fill(channel, timeout_ms < 0, err);
}

/* Returns whether anything was read. */
static bool read_for_all(corelane_pool *pool, int timeout_ms) {
    corelane_error why;
    pool->has_reader = true;
    pthread_mutex_unlock(&pool->mutex);
    corelane_status status = receive(&pool->channel, timeout_ms, &why);
    pthread_mutex_lock(&pool->mutex);
    pool->has_reader = false;
    bool has_read = status == CORELANE_OK;
    uint64_t revocations = pool->revocations;
    struct message message;
    while (status == CORELANE_OK && pool->end.status == CORELANE_OK)
        if ((status = message_next(&pool->channel, &pool->zone, &message, &why)) == CORELANE_OK)
            status = take_message(pool, &message, &why);
    if (status == CORELANE_CLOSED)
        error_set(&why, CORELANE_CLOSED, "the pool's server ended, or dropped this program");
    if (status != CORELANE_OK && status != CORELANE_AGAIN)
        pool_stop(pool, why.status, &why);
    if (pool->revocations != revocations)
        pool_flush(pool);
    if (pool->end.status != CORELANE_OK)
        pool_finish(pool);
    pool_update_signal(pool);
    pthread_cond_broadcast(&pool->news);
    return has_read;
}

static void wait_for_reader(corelane_pool *pool, uint64_t deadline_ns) {
    if (deadline_ns == NEVER)
        pthread_cond_wait(&pool->news, &pool->mutex);
    else
        os_condition_wait(&pool->news, &pool->mutex, deadline_ns);
}

/* The answer to a stall may fail the awaited job, so a caller that only polls normally gives none.
 * But while there is work ahead to give up, the answer fails no job. A caller that polls answers
 * then, since that work could otherwise hold its job up for ever. */
static void answer_stall(corelane_pool *pool, const struct wait_goal *wait, bool is_waiting) {
    bool has_work_ahead = pool->leases.offered_count > 0;
    if (!pool->stall_number || wait->job_id == WAIT_FOR_NO_JOB || !(is_waiting || has_work_ahead))
        return;
    struct stall answer = {pool->stall_number, wait->job_id, has_work_ahead};
    if (pool_send(pool, &(struct message){MESSAGE_STUCK, .stall = answer}, false, NULL) ==
        CORELANE_OK)
        pool->stall_number = 0;
}

static int ms_until(uint64_t deadline_ns) {
    if (deadline_ns == NEVER)
        return -1;
    uint64_t now_ns = clock_now_ns();
    return deadline_ns > now_ns ? (int)((deadline_ns - now_ns + NS_PER_MS - 1) / NS_PER_MS) : 0;
}

int wait_left_ms(uint64_t start_ns, int timeout_ms) {
    return timeout_ms <= 0 ? timeout_ms : ms_until(start_ns + (uint64_t)timeout_ms * NS_PER_MS);
}

static corelane_status wait_until(corelane_pool *pool, const struct wait_goal *wait,
                                  bool is_waiting, uint64_t deadline_ns, corelane_error *err) {
    for (bool may_have_more = true; !wait->is_over(pool, wait->context);) {
        answer_stall(pool, wait, is_waiting);
        pool_flush(pool);
        if (pool->end.status != CORELANE_OK) {
            pool_finish(pool);
            return wait->is_over(pool, wait->context) ? CORELANE_OK : pool_check_open(pool, err);
        }
        int left_ms = ms_until(deadline_ns);
        if (left_ms == 0 && (pool->has_reader || !may_have_more))
            return fail(err, CORELANE_AGAIN, "the wait ran out of time");
        if (pool->has_reader)
            wait_for_reader(pool, deadline_ns);
        else
            may_have_more = read_for_all(pool, left_ms);
    }
    return CORELANE_OK;
}

corelane_status pool_wait(corelane_pool *pool, const struct wait_goal *wait, int timeout_ms,
                          corelane_error *err) {
    if (wait->is_over(pool, wait->context))
        return CORELANE_OK;
    uint64_t deadline_ns =
        timeout_ms < 0 ? NEVER : clock_now_ns() + (uint64_t)timeout_ms * NS_PER_MS;
    pool->references++; /* another thread may close it meanwhile */
    corelane_status status =
        wait_until(pool, wait, timeout_ms != 0 || wait->is_idle, deadline_ns, err);
    pool->references--;
    return status;
}

corelane_status pool_await_answer(corelane_pool *pool, const struct wait_goal *wait,
                                  corelane_error *err) {
    int slice_ms = pool->interrupt_coordinator_waits ? INTERRUPT_INTERVAL_MS : -1;
    corelane_status status;
    while ((status = pool_wait(pool, wait, slice_ms, NULL)) == CORELANE_AGAIN) {
        pool->references++; /* another thread may close it meanwhile */
        pthread_mutex_unlock(&pool->mutex);
        bool is_interrupted = pool->interrupt(pool->interrupt_context);
        pthread_mutex_lock(&pool->mutex);
        pool->references--;
        if (is_interrupted)
            return fail(err, CORELANE_CANCELLED, "the wait for the coordinator was interrupted");
    }
    return status == CORELANE_OK ? status : pool_check_open(pool, err);
}

static bool is_never_over(const corelane_pool *pool, const void *unused) {
    (void)pool, (void)unused;
    return false;
}

void pool_take_news(corelane_pool *pool) {
    pool_wait(pool, &(struct wait_goal){is_never_over, .job_id = WAIT_FOR_NO_JOB}, 0, NULL);
}
