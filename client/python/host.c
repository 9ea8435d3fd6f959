/* Opening and closing groups of Python workers. */
#include <unistd.h>

#include "client/job.h"
#include "client/private/corelane_python.h"
#include "client/receive.h"

static corelane_status send_request(corelane_pool *pool, struct group_request request, int socket,
                                    corelane_error *err) {
    TRY(pool_check_open(pool, err));
    TRY(message_queue(&pool->channel, &(struct message){MESSAGE_OPEN_GROUP, .group = request},
                      socket, err));
    pool_take_news(pool);
    return CORELANE_OK;
}

corelane_status corelane_python_open(corelane_pool *pool, int socket, uint32_t count,
                                     bool is_stateful, uint64_t *group, corelane_error *err) {
    if (count < 1 || count > MAX_WORKERS)
        return fail(err, CORELANE_INVALID, "there can be from 1 to %d Python workers, not %" PRIu32,
                    MAX_WORKERS, count);
    TRY(pool_lock(pool, err));
    *group = ++pool->last_group;
    corelane_status status =
        send_request(pool, (struct group_request){*group, count, is_stateful}, socket, err);
    pool_unlock(pool);
    return status;
}

void corelane_python_close(corelane_pool *pool, uint64_t group) {
    if (pool_lock(pool, NULL) != CORELANE_OK)
        return;
    pool_send(pool, &(struct message){MESSAGE_CLOSE_GROUP, .id = group}, false, NULL);
    pool_unlock(pool);
}

corelane_bytes corelane_python_job_details(corelane_job *job) {
    corelane_status status = job_outcome(job, NULL);
    bool has_failed = status != CORELANE_OK && status != CORELANE_AGAIN;
    return has_failed ? (corelane_bytes){job->details.data, job->details.size}
                      : (corelane_bytes){0};
}

/* Another thread may have held the mutex at the fork. Nothing else touches the pool here. */
void corelane_python_disown(corelane_pool *pool) {
    if (pool->pid == getpid())
        return;
    int *descriptors[] = {&pool->channel.socket, &pool->notifier.descriptor, &pool->notifier.flag,
                          pool->child.pid ? &pool->child.printed : NULL,
                          pool->trace.is_open ? &pool->trace.file : NULL};
    for (size_t i = 0; i < COUNT_OF(descriptors); i++) {
        if (descriptors[i] && *descriptors[i] >= 0)
            close(*descriptors[i]);
        if (descriptors[i])
            *descriptors[i] = -1;
    }
}
