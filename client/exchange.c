/* Messages to and from the coordinator. The library has no thread of its own, so whichever caller
 * is waiting reads for all of them. */
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "client/job.h"
#include "proto/clock.h"

/* Lingering messages are sent once they come to this, so that workers start while more are made. */
#define LINGER_MAX_BYTES 16384
#define NEVER UINT64_MAX

corelane_status pool_check_open(const corelane_pool *pool, corelane_error *err) {
    if (pool->end.status != CORELANE_OK && err)
        *err = pool->end;
    return pool->end.status;
}

void pool_update_signal(corelane_pool *pool) {
    if (pool->notifier.flag >= 0)
        os_notifier_set(&pool->notifier, !TAILQ_EMPTY(&pool->ended));
}

void pool_add_warning(corelane_pool *pool, const char *text) {
    for (uint64_t i = pool->warnings_taken; i < pool->warnings_added; i++)
        if (strcmp(pool->warnings[i % POOL_MAX_WARNINGS], text) == 0)
            return;
    char **slot = &pool->warnings[pool->warnings_added % POOL_MAX_WARNINGS];
    char *copy = strdup(text);
    if (!copy)
        return;
    free(*slot);
    *slot = copy;
    if (++pool->warnings_added - pool->warnings_taken > POOL_MAX_WARNINGS)
        pool->warnings_taken++;
}

void pool_end(corelane_pool *pool, corelane_status job_status, const corelane_error *why) {
    if (pool->end.status != CORELANE_OK)
        return;
    pool->end = *why;
    pool->ledger.channel = NULL;
    /* This reaches the coordinator, and our reader, even if a forked child has the socket too. */
    shutdown(pool->channel.socket, SHUT_RDWR);
    launch_reap(&pool->child, why->status == CORELANE_CLOSED && job_status != CORELANE_CANCELLED
                                  ? &pool->end
                                  : NULL);
    jobs_end_all(pool, job_status);
    pthread_cond_broadcast(&pool->news);
}

static void lose_coordinator(corelane_pool *pool, corelane_error *why) {
    if (why->status == CORELANE_CLOSED)
        error_set(why, CORELANE_CLOSED, "the pool's server ended, or dropped this program");
    pool_end(pool, why->status, why);
}

/* The coordinator always reads, so this never blocks for long. If it has gone, its last messages
 * are still to be read, and reading then finds the end. */
static void flush(corelane_pool *pool) {
    corelane_error why;
    if (pool->end.status != CORELANE_OK || channel_flush(&pool->channel, true, &why) == CORELANE_OK)
        return;
    if (errno != EPIPE && errno != ECONNRESET) {
        why.status = CORELANE_SYSTEM;
        lose_coordinator(pool, &why);
    }
}

corelane_status pool_send(corelane_pool *pool, const struct message *message, bool may_linger,
                          corelane_error *err) {
    TRY(pool_check_open(pool, err));
    TRY(message_queue(&pool->channel, message, -1, err));
    if (!may_linger || channel_unsent_bytes(&pool->channel) >= LINGER_MAX_BYTES)
        flush(pool);
    return CORELANE_OK;
}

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

/* A segment that came while no descriptor was free fails this job. Later jobs may have more luck.
 */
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
    if (status != CORELANE_OK && status != CORELANE_AGAIN)
        lose_coordinator(pool, &why);
    if (pool->revocations != revocations)
        flush(pool);
    pool_update_signal(pool);
    pthread_cond_broadcast(&pool->news);
    return has_read;
}

static void follow(corelane_pool *pool, uint64_t deadline_ns) {
    if (deadline_ns == NEVER)
        pthread_cond_wait(&pool->news, &pool->mutex);
    else
        os_condition_wait(&pool->news, &pool->mutex, deadline_ns);
}

/* A caller that only polls must not have its job fail, and that cannot happen while there is work
 * ahead to give up. So it answers then, or else that work could hold its job up for ever. */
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
        flush(pool);
        if (pool->end.status != CORELANE_OK)
            return wait->is_over(pool, wait->context) ? CORELANE_OK : pool_check_open(pool, err);
        int left_ms = ms_until(deadline_ns);
        if (left_ms == 0 && (pool->has_reader || !may_have_more))
            return fail(err, CORELANE_AGAIN, "the wait ran out of time");
        if (pool->has_reader)
            follow(pool, deadline_ns);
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

static bool is_never_over(const corelane_pool *pool, const void *unused) {
    (void)pool, (void)unused;
    return false;
}

void pool_take_news(corelane_pool *pool) {
    pool_wait(pool, &(struct wait_goal){is_never_over, .job_id = WAIT_FOR_NO_JOB}, 0, NULL);
}
