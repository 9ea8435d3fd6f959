#include "client/loader/tally.h"

#include <stdio.h>
#include <stdlib.h>

#include "client/json.h"
#include "client/loader/program.h"
#include "proto/clock.h"

#define WAITING_SHARE 0.1

void tally_free(struct tally *tally) {
    step_totals_free(&tally->steps);
    json_decref(tally->errors);
}

void tally_ask(struct tally *tally) {
    if (!tally->asked_ns)
        tally->asked_ns = clock_now_ns();
}

/* The loop's time leaves out what passes between epochs, such as validation. */
void tally_deliver(struct tally *tally, bool is_batch) {
    uint64_t now_ns = clock_now_ns();
    if (tally->batches == 0) {
        tally->first_batch_ns = now_ns - tally->asked_ns;
    } else {
        tally->wait_ns += now_ns - tally->asked_ns;
        tally->loop_ns += now_ns - (tally->delivered_ns ? tally->delivered_ns : tally->asked_ns);
    }
    tally->batches += is_batch;
    tally->asked_ns = 0;
    tally->delivered_ns = now_ns;
}

void tally_pause(struct tally *tally) {
    if (tally->asked_ns && tally->delivered_ns)
        tally->loop_ns += tally->asked_ns - tally->delivered_ns;
    tally->asked_ns = tally->delivered_ns = 0;
}

static void add_steps(struct tally *tally, const struct manifest *results) {
    for (size_t i = 0; i < results->step_count; i++) {
        const struct step_time *step = &results->steps[i];
        if (step->ns == 0 && strcmp(step->name, DELIVERY_STEP) == 0)
            continue; /* the user did not write it */
        struct step_total *total = step_totals_find(&tally->steps, step);
        if (total)
            total->ns += step->ns;
    }
}

void tally_add_job(struct tally *tally, const corelane_job *job) {
    for (const corelane_job *stage = job; stage; stage = stage->earlier)
        add_steps(tally, job_results(stage));
    corelane_job_stats stats = {.size = sizeof stats};
    if (corelane_job_get_stats(job, &stats) && stats.attempts > 1)
        tally->retries += stats.attempts - 1;
}

void tally_skip(struct tally *tally, int64_t item, const char *message) {
    tally->skipped++;
    if (!tally->errors)
        tally->errors = json_array();
    for (size_t i = 0; i < json_array_size(tally->errors); i++)
        if (json_integer_value(json_object_get(json_array_get(tally->errors, i), "index")) == item)
            return;
    if (json_array_size(tally->errors) < TALLY_MAX_ERRORS)
        json_array_append_new(tally->errors, json_pack("{s:I, s:o}", "index", (json_int_t)item,
                                                       "message", json_message(message)));
}

static int compare_slowest_first(const void *a, const void *b) {
    uint64_t a_ns = ((const struct step_total *)a)->ns, b_ns = ((const struct step_total *)b)->ns;
    return (a_ns < b_ns) - (a_ns > b_ns);
}

static double share_of(uint64_t part_ns, uint64_t whole_ns) {
    return whole_ns ? ns_to_seconds(part_ns) / ns_to_seconds(whole_ns) : 0;
}

json_t *tally_report(struct tally *tally) {
    struct step_total *totals = tally->steps.list;
    if (totals)
        qsort(totals, tally->steps.count, sizeof *totals, compare_slowest_first);
    json_t *steps = json_array();
    uint64_t work_ns = totals ? step_totals_ns(&tally->steps) : 0;
    for (size_t i = 0; totals && i < tally->steps.count; i++) {
        json_array_append_new(
            steps, json_pack("{s:o, s:f, s:b}", "name", json_message(totals[i].name), "seconds",
                             ns_to_seconds(totals[i].ns), "python", totals[i].is_python));
    }
    double share = share_of(tally->wait_ns, tally->loop_ns);
    const struct step_total *python = step_totals_worth_replacing(&tally->steps);
    char summary[384] = "No batch has been delivered yet.", advice[160] = "";
    if (python)
        snprintf(advice, sizeof advice, " The Python step most worth replacing is %s, with %.0f%%.",
                 python->name, 100 * share_of(python->ns, work_ns));
    if (work_ns > 0)
        snprintf(
            summary, sizeof summary,
            "The loop waits for data %.0f%% of the time; %s takes %.0f%% of the workers' time.%s",
            100 * share, totals[0].name, 100 * share_of(totals[0].ns, work_ns), advice);
    return json_pack("{s:o, s:b, s:f, s:f, s:f, s:o, s:o, s:o, s:I, s:I, s:I, s:I, s:o}", "summary",
                     json_message(summary), "is_waiting", share > WAITING_SHARE, "wait_seconds",
                     ns_to_seconds(tally->wait_ns), "loop_seconds", ns_to_seconds(tally->loop_ns),
                     "first_batch_seconds", ns_to_seconds(tally->first_batch_ns), "slowest_step",
                     work_ns > 0 ? json_message(totals[0].name) : json_null(), "worth_replacing",
                     python ? json_message(python->name) : json_null(), "steps", steps, "batches",
                     (json_int_t)tally->batches, "items", (json_int_t)tally->items, "retries",
                     (json_int_t)tally->retries, "skipped", (json_int_t)tally->skipped, "errors",
                     tally->errors ? json_deep_copy(tally->errors) : json_array());
}
