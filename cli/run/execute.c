#include "execute.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "member.h"
#include "output.h"
#include "outputs.h"
#include "passes.h"
#include "path.h"
#include "pool.h"
#include "progress.h"
#include "resume.h"
#include "text.h"

/* Enough that no worker waits for us, while memory stays flat whatever the number of samples. */
enum { FLIGHTS_PER_WORKER = 16 };

/* A run that lasts this long shows its first failure without waiting for the summary. */
enum { LONG_RUN_S = 10 };

struct flight {
    corelane_job *job;
    size_t sample;
    struct claim_terms lease;
};

struct execution {
    struct batch *batch;
    corelane_pool *pool;
    struct flight *flights, **idle;
    size_t flight_count, idle_count;
    size_t next;               /* the sample to look at next */
    size_t busy_count;         /* samples that another run held during this pass */
    const char *first_failure; /* until it has been shown */
    corelane_error lost_pool;
    bool is_stopping;
};

static void fail_sample(struct execution *execution, size_t sample, corelane_error *err) {
    struct batch *batch = execution->batch;
    if (err->status == CORELANE_CLOSED) { /* no fault of the sample's, which stays to be done */
        execution->lost_pool = *err;
        execution->is_stopping = true;
        return;
    }
    struct sample_outputs outputs = outputs_for_patches(batch, sample, 0);
    for (size_t i = 0; i < outputs.count; i++)
        path_respell(err->message, outputs.files[i].path);
    outputs_free(&outputs);
    work_respell(&batch->work, sample, err->message);
    batch_settle(batch, sample, OUTCOME_FAILED, err->message);
    if (batch->counts[OUTCOME_FAILED] == 1)
        execution->first_failure = batch->items[sample].error;
    execution->is_stopping |= batch->fails_fast;
}

static corelane_status submit(struct execution *execution, struct flight *flight,
                              corelane_error *err) {
    const struct batch *batch = execution->batch;
    struct sample_outputs outputs = outputs_for_patches(batch, flight->sample, 0);
    corelane_named *destinations = allocate(outputs.count, sizeof *destinations);
    corelane_status status = CORELANE_OK;
    for (size_t i = 0; status == CORELANE_OK && i < outputs.count; i++) {
        const char *path = outputs.files[i].path;
        destinations[i].key = outputs.files[i].key;
        status = corelane_tensor_file(&path, 1, NULL, 0, &destinations[i].tensor, err);
    }
    corelane_job_options options = {
        .size = sizeof options,
        .timeout_ms = batch->timeout_ms,
        .seed = batch->arguments->seed,
        .destinations = destinations,
        .destination_count = outputs.count,
        .context = flight,
        .only_destinations = !batch->wants_every_key,
        .more = true,
        .dry_run = batch->is_dry_run,
    };
    if (status == CORELANE_OK)
        status = work_submit(&batch->work, batch->work.pipeline, flight->sample, execution->pool,
                             &options, &flight->job, err);
    for (size_t i = 0; i < outputs.count; i++)
        corelane_tensor_release(destinations[i].tensor);
    free(destinations);
    outputs_free(&outputs);
    return status;
}

static void start(struct execution *execution, size_t sample) {
    struct batch *batch = execution->batch;
    struct flight *flight = execution->idle[execution->idle_count - 1];
    corelane_error err;
    flight->sample = sample;
    switch (batch->is_dry_run ? CLAIM_TAKEN
                              : resume_claim(batch->resume, sample, &flight->lease, &err)) {
    case CLAIM_BUSY:
        execution->busy_count++;
        break;
    case CLAIM_NEEDLESS:
        batch_settle(batch, sample, OUTCOME_UP_TO_DATE, NULL);
        break;
    case CLAIM_REFUSED:
        fail_sample(execution, sample, &err);
        break;
    case CLAIM_TAKEN:
        if (submit(execution, flight, &err) == CORELANE_OK) {
            execution->idle_count--;
            break;
        }
        if (!batch->is_dry_run)
            resume_release(batch->resume, sample, &flight->lease, false);
        fail_sample(execution, sample, &err);
        break;
    }
}

static struct description *describe_outputs(const struct batch *batch,
                                            const struct flight *flight) {
    struct sample_outputs outputs = outputs_list(batch, flight->sample);
    struct description *planned = allocate(outputs.count, sizeof *planned);
    for (size_t i = 0; i < corelane_job_output_count(flight->job); i++) {
        const char *key;
        int patch;
        corelane_tensor *tensor;
        if (corelane_job_output_at(flight->job, i, &key, &patch, &tensor, NULL) != CORELANE_OK)
            continue;
        for (size_t j = 0; j < outputs.count; j++)
            if (outputs.files[j].patch == patch && strcmp(outputs.files[j].key, key) == 0)
                planned[j] = (struct description){*corelane_tensor_view(tensor),
                                                  describe_millimetres(flight->job, key)};
        corelane_tensor_release(tensor);
    }
    outputs_free(&outputs);
    return planned;
}

static bool fits_budget(struct batch *batch, const corelane_job *job, uint64_t bytes,
                        corelane_error *err) {
    uint64_t budget = batch_budget_bytes(batch);
    batch->needs_bytes = bytes > batch->needs_bytes ? bytes : batch->needs_bytes;
    if (bytes <= budget)
        return true;
    error_format(err, "it needs %s, but the memory budget is %s", figure_bytes(bytes).text,
                 figure_bytes(budget).text);
    passes_blame(corelane_job_plan(job), err);
    return false;
}

/* The JSON report has every sample's plan. People get that of the one that needs the most. */
static void keep_plan(struct batch *batch, const struct flight *flight, uint64_t bytes) {
    bool is_neediest = batch->counts[OUTCOME_PLANNED] == 1 || bytes > batch->neediest_bytes ||
                       (bytes == batch->neediest_bytes && flight->sample < batch->neediest);
    if (!is_neediest && !batch->arguments->json)
        return;
    if (!batch->arguments->json) {
        free(batch->items[batch->neediest].plan);
        batch->items[batch->neediest].plan = NULL;
    }
    batch->items[flight->sample].plan = text_copy(corelane_job_plan(flight->job) ?: "null");
    if (is_neediest) {
        batch->neediest = flight->sample;
        batch->neediest_bytes = bytes;
    }
}

static void keep_warnings(struct batch *batch, const struct flight *flight) {
    struct batch_item *item = &batch->items[flight->sample];
    corelane_error warning;
    for (size_t i = 0; pool_job_warning(flight->job, i, &warning); i++) {
        work_respell(&batch->work, flight->sample, warning.message);
        item->warnings = item->warnings ?: json_array();
        json_array_append_new(item->warnings, json_from_text(warning.message));
    }
}

static bool has_known_keys(const struct batch *batch, corelane_job *job, corelane_error *err) {
    const char *key;
    for (size_t i = 0; i < corelane_job_output_count(job); i++)
        if (corelane_job_output_at(job, i, &key, NULL, NULL, NULL) == CORELANE_OK &&
            !batch_find_key(batch, key))
            return refuse(err,
                          "it also gives the key '%s', which an earlier sample lacks, so that has "
                          "no file; run such samples apart, or choose the keys with --keys",
                          key);
    return true;
}

static void finish(struct execution *execution, struct flight *flight) {
    struct batch *batch = execution->batch;
    struct batch_item *item = &batch->items[flight->sample];
    corelane_error err;
    corelane_job_stats stats = {.size = sizeof stats};
    bool is_done = corelane_job_wait(flight->job, 0, &err) == CORELANE_OK &&
                   has_known_keys(batch, flight->job, &err);
    if (is_done)
        batch_count_patches(batch, flight->sample, flight->job);
    corelane_job_get_stats(flight->job, &stats);
    keep_warnings(batch, flight);
    item->seconds = (float)((double)stats.run_ns * 1e-9);
    item->attempts = (uint16_t)stats.attempts;
    if (!batch->is_dry_run)
        resume_release(batch->resume, flight->sample, &flight->lease, is_done);
    else if (is_done)
        is_done = fits_budget(batch, flight->job, stats.output_bytes + stats.scratch_bytes, &err);
    if (!is_done) {
        fail_sample(execution, flight->sample, &err);
    } else if (batch->is_dry_run) {
        batch_settle(batch, flight->sample, OUTCOME_PLANNED, NULL);
        item->planned = describe_outputs(batch, flight);
        keep_plan(batch, flight, stats.output_bytes + stats.scratch_bytes);
    } else {
        batch_settle(batch, flight->sample, OUTCOME_DONE, NULL);
    }
    corelane_job_release(flight->job);
    flight->job = NULL;
    execution->idle[execution->idle_count++] = flight;
}

static bool may_go_on(const struct execution *execution) {
    return !execution->is_stopping && !is_interrupted();
}

/* Waits a moment for one job, and takes all that have ended. */
static void collect(struct execution *execution) {
    int timeout_ms = WAIT_SLICE_MS;
    corelane_job *job;
    corelane_error err;
    corelane_status status;
    json_t *for_summary = json_object();
    while ((status = corelane_pool_next(execution->pool, timeout_ms, &job, &err)) == CORELANE_OK) {
        pool_skip_warnings_of(job, for_summary);
        finish(execution, corelane_job_context(job));
        timeout_ms = 0;
    }
    pool_print_warnings_but(execution->pool, for_summary);
    json_decref(for_summary);
    if (status != CORELANE_AGAIN && status != CORELANE_EMPTY) {
        execution->lost_pool = err;
        execution->is_stopping = true;
    }
}

static int drive(struct execution *execution) {
    struct batch *batch = execution->batch;
    size_t total = batch->counts[OUTCOME_PENDING], sample_count = batch->work.dataset.sample_count;
    struct progress_meter progress = progress_start(total);
    bool has_waited = false;
    while (batch->counts[OUTCOME_PENDING] && may_go_on(execution)) {
        for (; execution->idle_count && execution->next < sample_count && may_go_on(execution);
             execution->next++)
            if (batch->items[execution->next].outcome == OUTCOME_PENDING)
                start(execution, execution->next);
        if (execution->idle_count < execution->flight_count) {
            collect(execution);
        } else if (execution->busy_count) {
            if (!has_waited)
                print_note("waiting for %zu sample%s that another run is writing",
                           execution->busy_count, plural(execution->busy_count));
            has_waited = true;
            poll(NULL, 0, WAIT_SLICE_MS);
            execution->next = execution->busy_count = 0;
        }
        if (execution->first_failure && now_seconds() > progress.start_seconds + LONG_RUN_S) {
            print_note("first failure: %s", execution->first_failure);
            execution->first_failure = NULL;
        }
        progress_update(&progress, total - batch->counts[OUTCOME_PENDING],
                        batch->counts[OUTCOME_FAILED]);
    }
    print_status_line(NULL);
    return execution->lost_pool.status == CORELANE_OK ? EXIT_DONE
                                                      : pool_failure(&execution->lost_pool);
}

static void announce(const struct batch *batch, const corelane_pool *pool) {
    size_t pending = batch->counts[OUTCOME_PENDING], workers = (size_t)corelane_pool_workers(pool);
    size_t threads = (size_t)corelane_pool_threads(pool);
    char *text = text_format("%zu sample%s to do on %zu worker%s, %zu thread%s in all", pending,
                             plural(pending), workers, plural(workers), threads, plural(threads));
    if (batch->counts[OUTCOME_UP_TO_DATE])
        text_append(&text, "; %zu up to date", batch->counts[OUTCOME_UP_TO_DATE]);
    print_note("%s", text);
    free(text);
}

/* The report lists only the operations that the user asked for. */
static json_t *fetch_counters(const struct batch *batch, corelane_pool *pool) {
    json_t *counters = pool_report(pool, CORELANE_REPORT_COUNTERS);
    json_t *steps = json_object_get(counters, "steps");
    bool is_users = work_has_step(&batch->work, DROPPING_STEP);
    for (size_t i = json_array_size(steps); !is_users && i-- > 0;)
        if (strcmp(member_text(json_array_get(steps, i), "name"), DROPPING_STEP) == 0)
            json_array_remove(steps, i);
    return counters;
}

int batch_execute(struct batch *batch) {
    struct execution execution = {batch};
    corelane_pool_options options = batch->pool_options;
    if (!batch->counts[OUTCOME_PENDING] && !batch->is_dry_run && !options.trace_path)
        return EXIT_DONE;
    options.expected_jobs = (int64_t)batch->counts[OUTCOME_PENDING];
    int status = pool_open(&options, &execution.pool);
    if (status != EXIT_DONE)
        return status;
    execution.flight_count = FLIGHTS_PER_WORKER * (size_t)corelane_pool_workers(execution.pool);
    execution.flights = allocate(execution.flight_count, sizeof *execution.flights);
    execution.idle = allocate(execution.flight_count, sizeof *execution.idle);
    for (; execution.idle_count < execution.flight_count; execution.idle_count++)
        execution.idle[execution.idle_count] = &execution.flights[execution.idle_count];
    batch->layout = pool_report(execution.pool, CORELANE_REPORT_PLAN);
    if (!batch->is_dry_run && batch->counts[OUTCOME_PENDING])
        announce(batch, execution.pool);

    status = drive(&execution);
    if (status == EXIT_DONE && !batch->is_dry_run && !is_interrupted())
        batch->counters = fetch_counters(batch, execution.pool);
    pool_close(execution.pool);
    for (size_t i = 0; i < execution.flight_count; i++)
        corelane_job_release(execution.flights[i].job);
    free(execution.flights);
    free(execution.idle);
    return status;
}
