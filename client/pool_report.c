/* What a caller can ask of a pool. */
#include <stdio.h>

#include "client/options.h"
#include "client/receive.h"

int corelane_pool_workers(const corelane_pool *pool) {
    return pool ? pool->workers : 0;
}

int corelane_pool_threads(const corelane_pool *pool) {
    return pool ? pool->threads : 0;
}

static bool has_status(const corelane_pool *pool, const void *number) {
    return pool->statuses_heard >= *(const uint64_t *)number;
}

static corelane_status make_report(corelane_pool *pool, corelane_report report, char **json,
                                   corelane_error *err) {
    const char *const fixed[] = {pool->plan_json, pool->operations_json, pool->worker_json};
    if (report >= CORELANE_REPORT_PLAN && report <= CORELANE_REPORT_WORKER) {
        *json = strdup(fixed[report - CORELANE_REPORT_PLAN]);
    } else if (report == CORELANE_REPORT_COUNTERS) {
        pool_take_news(pool);
        *json = counters_json(&pool->counters);
    } else if (report == CORELANE_REPORT_STATUS) {
        TRY(pool_send(pool, &(struct message){MESSAGE_ASK_STATUS}, false, err));
        uint64_t number = ++pool->statuses_asked;
        TRY(pool_await_answer(pool, &(struct wait_goal){has_status, &number, WAIT_FOR_NO_JOB},
                              err));
        *json = pool->status_json ? strdup(pool->status_json) : NULL;
    } else {
        return fail(err, CORELANE_INVALID, "there is no report %d", (int)report);
    }
    return *json ? CORELANE_OK : fail_memory(err);
}

corelane_status corelane_pool_report(corelane_pool *pool, corelane_report report, char **json,
                                     corelane_error *err) {
    REQUIRE(json);
    *json = NULL;
    REQUIRE(pool);
    TRY(pool_lock(pool, err));
    corelane_status status = make_report(pool, report, json, err);
    pool_unlock(pool);
    return status;
}

bool corelane_pool_warning(corelane_pool *pool, char *text, size_t text_bytes) {
    if (!pool || pool_lock(pool, NULL) != CORELANE_OK)
        return false;
    if (pool->warnings_taken == pool->warnings_added)
        pool_take_news(pool);
    /* A short trace would otherwise be written only at the close, which can give no warning. */
    corelane_error warning;
    if (trace_flush(&pool->trace, &warning) != CORELANE_OK)
        pool_add_warning(pool, warning.message);
    bool has_one = pool->warnings_taken < pool->warnings_added;
    if (has_one)
        snprintf(text, text_bytes, "%s",
                 pool->warnings[pool->warnings_taken++ % POOL_MAX_WARNINGS]);
    pool_unlock(pool);
    return has_one;
}
