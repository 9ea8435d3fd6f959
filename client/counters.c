#include "client/counters.h"

#include <stdlib.h>

#include "client/json.h"
#include "proto/clock.h"

struct worker_count {
    uint64_t jobs, busy_ns;
};

corelane_status counters_init(struct counters *counters, int worker_count, corelane_error *err) {
    if (!(counters->workers = calloc((size_t)worker_count, sizeof *counters->workers)))
        return fail_memory(err);
    counters->worker_count = worker_count;
    counters->opened_ns = clock_now_ns();
    return CORELANE_OK;
}

void counters_free(struct counters *counters) {
    step_totals_free(&counters->steps);
    free(counters->workers);
}

void counters_add(struct counters *counters, corelane_status status, const struct done *done,
                  const struct manifest *results, const corelane_job_stats *stats) {
    uint64_t retries = done->attempts > 1 ? done->attempts - 1 : 0;
    counters->succeeded += status == CORELANE_OK;
    counters->cancelled += status == CORELANE_CANCELLED;
    counters->failed += status != CORELANE_OK && status != CORELANE_CANCELLED;
    counters->retries += retries;
    counters->split += done->part_count > 1;
    for (size_t i = 0; i < done->part_count; i++) {
        const struct part_time *part = &done->parts[i];
        if (part->lane >= (uint32_t)counters->worker_count)
            continue;
        counters->workers[part->lane].jobs += i < done_split_count(done);
        counters->workers[part->lane].busy_ns += part->end_ns - part->start_ns;
    }
    /* The manifest is the first part's, and the parts are equal. */
    for (size_t i = 0; i < results->step_count; i++) {
        struct step_total *step = step_totals_find(&counters->steps, &results->steps[i]);
        if (!step)
            continue;
        step->calls++;
        step->ns += results->steps[i].ns * done_split_count(done);
        step->bytes += results->steps[i].bytes * done_split_count(done);
        step->queue_ns += i == 0 ? stats->queue_ns : 0;
        step->retries += i == 0 ? retries : 0;
    }
}

/* Gives the list back, or NULL with the list freed if either is missing. */
static json_t *append(json_t *list, json_t *item) {
    if (json_array_append_new(list, item) == 0)
        return list;
    json_decref(list);
    return NULL;
}

char *counters_json(const struct counters *counters) {
    double open_seconds = ns_to_seconds(clock_now_ns() - counters->opened_ns + 1);
    json_t *steps = json_array(), *workers = json_array();
    for (size_t i = 0; i < counters->steps.count; i++) {
        const struct step_total *step = &counters->steps.list[i];
        steps =
            append(steps, json_pack("{so sb sI sf sf sI sI}", "name", json_message(step->name),
                                    "python", step->is_python, "calls", (json_int_t)step->calls,
                                    "seconds", ns_to_seconds(step->ns), "queue_seconds",
                                    ns_to_seconds(step->queue_ns), "bytes", (json_int_t)step->bytes,
                                    "retries", (json_int_t)step->retries));
    }
    for (int i = 0; i < counters->worker_count; i++) {
        const struct worker_count *worker = &counters->workers[i];
        workers = append(workers, json_pack("{sI sf sf}", "jobs", (json_int_t)worker->jobs,
                                            "busy_seconds", ns_to_seconds(worker->busy_ns), "use",
                                            ns_to_seconds(worker->busy_ns) / open_seconds));
    }
    const struct step_total *python = step_totals_worth_replacing(&counters->steps);
    json_t *report = json_pack(
        "{sf s{sI sI sI sI sI} so so so}", "seconds", open_seconds, "jobs", "succeeded",
        (json_int_t)counters->succeeded, "failed", (json_int_t)counters->failed, "cancelled",
        (json_int_t)counters->cancelled, "retries", (json_int_t)counters->retries, "split",
        (json_int_t)counters->split, "steps", steps, "workers", workers, "worth_replacing",
        python ? json_message(python->name) : json_null());
    char *text = report ? json_dumps(report, JSON_COMPACT | JSON_REAL_PRECISION(9)) : NULL;
    json_decref(report);
    return text;
}
