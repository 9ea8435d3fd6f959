#include "client/pool.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "client/options.h"

/* Lingering messages are sent once they come to this, so that workers start while more are made. */
#define LINGER_MAX_BYTES 16384

corelane_status pool_create(corelane_pool **made, corelane_error *err) {
    corelane_pool *pool = malloc(sizeof *pool);
    if (!pool)
        return fail_memory(err);
    *pool = (corelane_pool){.pid = getpid(),
                            .mutex = PTHREAD_MUTEX_INITIALIZER,
                            .references = 1,
                            .channel = {-1, .takes_descriptors = true},
                            .notifier = {-1, -1}};
    if (!msgpack_zone_init(&pool->zone, ZONE_CHUNK_BYTES)) {
        free(pool);
        return fail_memory(err);
    }
    os_condition_init(&pool->news);
    TAILQ_INIT(&pool->ended);
    pool->ledger.channel = &pool->channel;
    pool->is_unforked = os_unforked_flag_create();
    *made = pool;
    return CORELANE_OK;
}

static void pool_free(corelane_pool *pool) {
    pthread_mutex_destroy(&pool->mutex);
    pthread_cond_destroy(&pool->news);
    msgpack_zone_destroy(&pool->zone);
    mappings_free(&pool->mappings);
    table_free(&pool->jobs);
    ledger_free(&pool->ledger);
    counters_free(&pool->counters);
    writer_free(&pool->task);
    for (size_t i = 0; i < POOL_MAX_WARNINGS; i++)
        free(pool->warnings[i]);
    free(pool->plan_json);
    free(pool->operations_json);
    free(pool->worker_json);
    free(pool->status_json);
    os_unforked_flag_destroy(pool->is_unforked);
    free(pool);
}

/* The flag saves nearly every call a getpid(). */
corelane_status pool_lock(corelane_pool *pool, corelane_error *err) {
    if (!(pool->is_unforked && *pool->is_unforked) && pool->pid != getpid())
        return fail(err, CORELANE_CLOSED,
                    "the pool belongs to process %d, from which this one was forked; open a new "
                    "pool here",
                    (int)pool->pid);
    pthread_mutex_lock(&pool->mutex);
    return CORELANE_OK;
}

void pool_unlock(corelane_pool *pool) {
    bool is_unused = pool->references == 0;
    pthread_mutex_unlock(&pool->mutex);
    if (is_unused)
        pool_free(pool);
}

static void add_references(corelane_pool *pool, uint64_t count) {
    if (!pool || pool_lock(pool, NULL) != CORELANE_OK)
        return;
    pool->references += count;
    pool_unlock(pool);
}

void pool_hold(corelane_pool *pool) {
    add_references(pool, 1);
}

void pool_let_go(corelane_pool *pool) {
    add_references(pool, UINT64_MAX);
}

/* ---- Sending ---- */

corelane_status pool_check_open(const corelane_pool *pool, corelane_error *err) {
    if (pool->end.status != CORELANE_OK && err)
        *err = pool->end;
    return pool->end.status;
}

void pool_stop(corelane_pool *pool, corelane_status unfinished_status, const corelane_error *why) {
    if (pool->end.status != CORELANE_OK)
        return;
    pool->end = *why;
    pool->unfinished_status = unfinished_status;
    pool->ledger.channel = NULL;
    /* This reaches the coordinator, and our reader, even if a forked child has the socket too. */
    shutdown(pool->channel.socket, SHUT_RDWR);
}

/* The coordinator always reads, so this never blocks for long. If it has gone, its last messages
 * are still to be read, and reading then finds the end. */
void pool_flush(corelane_pool *pool) {
    corelane_error why;
    if (pool->end.status != CORELANE_OK || channel_flush(&pool->channel, true, &why) == CORELANE_OK)
        return;
    if (errno != EPIPE && errno != ECONNRESET) {
        why.status = CORELANE_SYSTEM;
        pool_stop(pool, why.status, &why);
    }
}

corelane_status pool_send(corelane_pool *pool, const struct message *message, bool may_linger,
                          corelane_error *err) {
    TRY(pool_check_open(pool, err));
    TRY(message_queue(&pool->channel, message, -1, err));
    if (!may_linger || channel_unsent_bytes(&pool->channel) >= LINGER_MAX_BYTES)
        pool_flush(pool);
    return CORELANE_OK;
}

/* ---- Warnings ---- */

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

void pool_warn(corelane_pool *pool, const char *text) {
    if (pool_lock(pool, NULL) != CORELANE_OK)
        return;
    pool_add_warning(pool, text);
    pool_unlock(pool);
}

/* ---- The caller's descriptor ---- */

void pool_update_signal(corelane_pool *pool) {
    if (pool->notifier.flag >= 0)
        os_notifier_set(&pool->notifier, !TAILQ_EMPTY(&pool->ended));
}

/* The socket alone would not do: another call may have read a job's end from it already. */
static corelane_status make_descriptor(corelane_pool *pool, corelane_error *err) {
    TRY(pool_check_open(pool, err));
    if (!os_notifier_open(&pool->notifier, pool->channel.socket))
        return fail_errno(err, CORELANE_SYSTEM, "cannot make the pool's descriptor");
    pool_update_signal(pool);
    return CORELANE_OK;
}

corelane_status corelane_pool_descriptor(corelane_pool *pool, int *descriptor,
                                         corelane_error *err) {
    REQUIRE(descriptor);
    *descriptor = -1;
    REQUIRE(pool);
    TRY(pool_lock(pool, err));
    corelane_status status =
        pool->notifier.descriptor >= 0 ? CORELANE_OK : make_descriptor(pool, err);
    *descriptor = pool->notifier.descriptor;
    pool_unlock(pool);
    return status;
}
