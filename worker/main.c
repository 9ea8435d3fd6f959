/* corelane-worker. The coordinator starts it with a socket as descriptor 3 and a page for its
 * progress as descriptor 4. It sets itself up as told, and then answers dispatches in order. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "kernels/linalg/blas_report.h"
#include "kernels/simd/isa.h"
#include "kernels/threads.h"
#include "proto/leftovers.h"
#include "proto/os.h"
#include "worker/affinity.h"
#include "worker/catalogue_json.h"
#include "worker/job.h"
#include "worker/plugins.h"

/* Replies to quick jobs share a write, but the coordinator must hear early enough to send more. */
#define MAX_HELD_REPLIES 48

struct worker {
    struct worker_context context;
    struct channel channel;
    struct supply supply;
    msgpack_zone zone;
    struct writer manifest;
    int held_replies;
};

static corelane_status set_up(struct worker_context *context, const struct setup *setup,
                              json_t *warnings, json_t **report, corelane_error *err) {
    bool is_bound = affinity_apply(setup, warnings);
    TRY(isa_select(getenv("CORELANE_ISA"), err));
    *report = json_pack("{ss so}", "isa", isa_name(isa_current()), "blas",
                        blas_start(setup->threads, warnings));
    if (!*report)
        return fail_memory(err);
    catalogue_init(&context->catalogue);
    TRY(plugins_load(setup->plugins, setup->plugin_count, &context->catalogue, err));
    bool has_cpu_each = is_bound && setup->cpu_count == (size_t)setup->threads;
    return threads_create(setup->threads, has_cpu_each ? setup->cpus : NULL, &context->threads,
                          err);
}

static char *dump_and_free(json_t *json) {
    char *text = json ? json_dumps(json, JSON_COMPACT | JSON_REAL_PRECISION(15)) : NULL;
    json_decref(json);
    return text;
}

static corelane_status answer_setup(struct worker *worker, const struct setup *setup,
                                    corelane_error *err) {
    json_t *warnings = json_array(), *report = NULL;
    corelane_error failure;
    corelane_status status = set_up(&worker->context, setup, warnings, &report, &failure);
    bool reports = status == CORELANE_OK && setup->wants_reports;
    char *operations = reports ? catalogue_json(&worker->context.catalogue) : NULL;
    char *facts = dump_and_free(report);
    if (reports && (!operations || !facts))
        status = fail_memory(&failure);
    const char *texts[MAX_READY_WARNINGS];
    struct ready ready = {PROTOCOL_VERSION,
                          {status, status == CORELANE_OK ? NULL : failure.message},
                          operations,
                          facts,
                          texts};
    for (; ready.warning_count < json_array_size(warnings) &&
           ready.warning_count < MAX_READY_WARNINGS;
         ready.warning_count++)
        texts[ready.warning_count] =
            json_string_value(json_array_get(warnings, ready.warning_count));
    status =
        message_queue(&worker->channel, &(struct message){MESSAGE_READY, .ready = ready}, -1, err);
    free(operations);
    free(facts);
    json_decref(warnings);
    return status;
}

static corelane_status send_replies(struct worker *worker, corelane_error *err) {
    worker->held_replies = 0;
    return channel_flush(&worker->channel, true, err);
}

static corelane_status answer_dispatch(struct worker *worker, const struct dispatch *dispatch,
                                       corelane_error *err) {
    if (!dispatch->is_quick || worker->held_replies >= MAX_HELD_REPLIES)
        TRY(send_replies(worker, err));
    struct message reply = {MESSAGE_RESULT};
    corelane_error failure;
    job_run(&worker->context, dispatch, &worker->zone, &worker->manifest, &reply.result, &failure);
    mappings_close_windows(&worker->context.mappings, NULL);
    leftovers_forget();
    worker->held_replies++;
    if (message_queue(&worker->channel, &reply, -1, &failure) == CORELANE_OK)
        return CORELANE_OK;
    reply.result.outcome = (struct outcome){failure.status, failure.message};
    reply.result.manifest = (struct span){0};
    return message_queue(&worker->channel, &reply, -1, err);
}

static corelane_status handle(struct worker *worker, const struct message *message,
                              corelane_error *err) {
    struct worker_context *context = &worker->context;
    if (message->type == MESSAGE_DISPATCH)
        return answer_dispatch(worker, &message->dispatch, err);
    if (message->type == MESSAGE_SETUP)
        return answer_setup(worker, &message->setup, err);
    if (message->type == MESSAGE_TRIM) {
        /* If this has to grow it and cannot, the next job tries again. */
        scratch_resize(&context->scratch, message->bytes, NULL);
        return CORELANE_OK;
    }
    return supply_follow(&worker->supply, message, err);
}

static corelane_status serve(struct worker *worker, corelane_error *err) {
    struct worker_page *page = os_shared_map(PROGRESS_DESCRIPTOR, 0, sizeof *page);
    if (!page)
        return fail_errno(err, CORELANE_SYSTEM,
                          "this program is started by corelane's coordinator");
    worker->context.progress = &page->progress;
    if (!os_unnamed_can_link())
        leftovers_keep_in(&page->leftovers);
    os_close_from(PROGRESS_DESCRIPTOR);
    fcntl(CHANNEL_DESCRIPTOR, F_SETFD, FD_CLOEXEC);
    for (;;) {
        struct message message;
        corelane_status status = message_next(&worker->channel, &worker->zone, &message, err);
        if (status == CORELANE_AGAIN) {
            TRY(send_replies(worker, err));
            TRY(channel_fill(&worker->channel, true, err));
        } else {
            TRY(status);
            TRY(handle(worker, &message, err));
        }
    }
}

int main(void) {
    /* If the coordinator has died already, the first read says so. */
    if (!os_die_with_parent(leftovers_remove_own)) {
        perror("cannot start the thread that watches the coordinator");
        return 1;
    }
    signal(SIGXFSZ, SIG_IGN);
    setvbuf(stdout, NULL, _IOLBF, 0);
    static struct worker worker;
    worker.channel = (struct channel){CHANNEL_DESCRIPTOR, .takes_descriptors = true};
    worker.supply = (struct supply){&worker.channel, &worker.context.mappings};
    worker.context.supply = &worker.supply;
    corelane_error err = {CORELANE_NO_MEMORY, "out of memory"};
    if (msgpack_zone_init(&worker.zone, 8 * (size_t)ZONE_CHUNK_BYTES) &&
        serve(&worker, &err) == CORELANE_CLOSED) {
        threads_destroy(worker.context.threads);
        return 0;
    }
    fprintf(stderr, "%s\n", err.message);
    return 1;
}
