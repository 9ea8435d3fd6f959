#include "client/counters.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

#include "client/trace.h"
#include "proto/clock.h"

struct step_count {
    char name[64];
    uint64_t calls, ns, queue_ns, bytes, retries;
    bool is_python;
};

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
    writer_free(&counters->steps);
    free(counters->workers);
}

/* NULL if memory ran out. */
static struct step_count *find_step(struct counters *counters, const struct step_time *step) {
    struct step_count *steps = (struct step_count *)counters->steps.data;
    size_t count = counters->steps.size / sizeof *steps;
    for (size_t i = 0; i < count; i++)
        if (steps[i].is_python == step->is_python &&
            strncmp(steps[i].name, step->name, sizeof steps->name - 1) == 0)
            return &steps[i];
    struct step_count added = {.is_python = step->is_python};
    snprintf(added.name, sizeof added.name, "%s", step->name);
    writer_add(&counters->steps, &added, sizeof added);
    return counters->steps.failed ? NULL : (struct step_count *)counters->steps.data + count;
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
        struct step_count *step = find_step(counters, &results->steps[i]);
        if (!step)
            return;
        step->calls++;
        step->ns += results->steps[i].ns * done_split_count(done);
        step->bytes += results->steps[i].bytes * done_split_count(done);
        step->queue_ns += i == 0 ? stats->queue_ns : 0;
        step->retries += i == 0 ? retries : 0;
    }
}

const char *counters_worth_replacing(const struct counters *counters) {
    const struct step_count *steps = (const struct step_count *)counters->steps.data, *worst = NULL;
    uint64_t all_ns = 0;
    for (size_t i = 0; i < counters->steps.size / sizeof *steps; i++) {
        all_ns += steps[i].ns;
        if (steps[i].is_python && (!worst || steps[i].ns > worst->ns))
            worst = &steps[i];
    }
    return worst && (double)worst->ns >= WORTH_REPLACING_SHARE * (double)all_ns ? worst->name
                                                                                : NULL;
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
    for (size_t i = 0; i < counters->steps.size / sizeof(struct step_count); i++) {
        const struct step_count *step = (const struct step_count *)counters->steps.data + i;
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
    const char *python = counters_worth_replacing(counters);
    json_t *report = json_pack(
        "{sf s{sI sI sI sI sI} so so so}", "seconds", open_seconds, "jobs", "succeeded",
        (json_int_t)counters->succeeded, "failed", (json_int_t)counters->failed, "cancelled",
        (json_int_t)counters->cancelled, "retries", (json_int_t)counters->retries, "split",
        (json_int_t)counters->split, "steps", steps, "workers", workers, "worth_replacing",
        python ? json_message(python) : json_null());
    char *text = report ? json_dumps(report, JSON_COMPACT | JSON_REAL_PRECISION(9)) : NULL;
    json_decref(report);
    return text;
}
