#include "tests/support/local_job.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "client/pipeline.h"
#include "kernels/linalg/blas_report.h"
#include "kernels/simd/isa.h"
#include "kernels/threads.h"
#include "proto/view.h"
#include "worker/job.h"

#define AMPLE_BYTES ((uint64_t)16 << 30)
#define MAX_THREADS 16
#define MAX_ROUNDS 64
/* Each end in memory is a segment of its own, and the job's block is the one after those. */
#define BLOCK_SEGMENT (2 * LOCAL_JOB_MAX_ENDS)

/* Like a real one, the worker lasts as long as its process. */
static struct {
    struct worker_context context;
    struct progress progress;
    struct mapping segments[BLOCK_SEGMENT + 1];
    struct range ranges[BLOCK_SEGMENT + 1];
    corelane_threads *pools[MAX_THREADS + 1];
    struct writer program, task, manifest;
    uint64_t token;
} worker;

static void start_worker(void) {
    if (worker.context.progress)
        return;
    corelane_error err;
    assert_ok(isa_select(getenv("CORELANE_ISA"), &err));
    json_t *warnings = json_array();
    json_decref(blas_start(1, warnings));
    json_decref(warnings);
    catalogue_init(&worker.context.catalogue);
    worker.context.mappings = (struct mappings){worker.segments, COUNT_OF(worker.segments)};
    worker.context.progress = &worker.progress;
}

void local_job_add_operation(const corelane_operation *operation) {
    corelane_error err;
    start_worker();
    assert_ok(catalogue_add(&worker.context.catalogue, operation, &err));
}

static struct block set_segment(uint32_t segment, char *base, uint64_t bytes) {
    worker.ranges[segment] = (struct range){0, bytes, base};
    worker.segments[segment] = (struct mapping){{&worker.ranges[segment], 1}, bytes, -1};
    return (struct block){segment, 0, bytes};
}

/* ---- The client's part ---- */

static size_t refer_to(struct local_end *ends, uint32_t first_segment, struct ref *refs,
                       struct dependency *dependencies) {
    uint32_t count = 0;
    for (; count < LOCAL_JOB_MAX_ENDS && (ends[count].path || ends[count].view.dtype); count++) {
        struct local_end *end = &ends[count];
        struct ref *ref = &refs[count];
        *ref = (struct ref){end->key, REF_INLINE, .view = end->view, .provenance = end->provenance};
        if (end->path) {
            *ref = (struct ref){end->key, REF_FILE, .paths = &end->path, .path_count = 1};
        } else if (corelane_view_count(&end->view) == 0) {
            view_set_contiguous(&ref->view);
        } else {
            int64_t low, high;
            view_span(&end->view, &low, &high);
            ref->kind = REF_SHARED;
            ref->dependency = first_segment + count;
            ref->offset = (uint64_t)-low;
            dependencies[ref->dependency].block =
                set_segment(ref->dependency, (char *)end->view.data + low, (uint64_t)(high - low));
        }
    }
    return count;
}

static corelane_status write_task(struct local_job *job, struct dependency *dependencies,
                                  corelane_error *err) {
    corelane_pipeline *pipeline;
    TRY(corelane_pipeline_parse(job->pipeline, NULL, &pipeline, err));
    struct ref inputs[LOCAL_JOB_MAX_ENDS], destinations[LOCAL_JOB_MAX_ENDS];
    struct task task = {
        .mode = job->mode,
        .seed = job->seed,
        .epoch = job->epoch,
        .sample = job->sample,
        .first_step = job->first_step,
        .end_step = job->end_step ? job->end_step : (uint32_t)pipeline->program.step_count,
        .inputs = inputs,
        .destinations = destinations,
        .input_count = refer_to(job->inputs, 0, inputs, dependencies),
        .destination_count =
            refer_to(job->destinations, LOCAL_JOB_MAX_ENDS, destinations, dependencies),
    };
    pipeline->program.is_single = task.input_count > 0 && !job->inputs[0].key;
    writer_clear(&worker.program);
    codec_write(&worker.program, program_text_fields, &pipeline->program);
    corelane_pipeline_release(pipeline);
    task.program = writer_span(&worker.program);
    writer_clear(&worker.task);
    codec_write(&worker.task, task_fields, &task);
    return worker.program.failed || worker.task.failed ? fail_memory(err) : CORELANE_OK;
}

static corelane_status read_manifest(struct local_job *job, struct span bytes,
                                     corelane_error *err) {
    bytes.data = zone_text(job->zone, bytes.data, bytes.size);
    require(bytes.data);
    TRY(codec_read(bytes, job->zone, manifest_fields, &job->manifest, err));
    for (size_t i = 0; i < job->manifest.output_count; i++) {
        struct output *output = &job->manifest.outputs[i];
        int64_t low, high;
        view_span(&output->view, &low, &high);
        if (output->place == PLACE_INLINE)
            output->view.data = zone_text(job->zone, output->bytes.data, output->bytes.size);
        else if (output->place == PLACE_SHARED)
            output->view.data = mappings_find(&worker.context.mappings, output->block) - low;
    }
    return CORELANE_OK;
}

/* ---- The coordinator's part ---- */

static uint64_t room_of(const struct local_job *job) {
    return job->room_bytes ? job->room_bytes : AMPLE_BYTES;
}

static struct block block_of(const struct local_job *job) {
    return (struct block){BLOCK_SEGMENT, 0, job->needs.block_bytes};
}

/* The block has exactly the bytes wanted, so that a sanitizer sees any access beyond. */
static bool provide(struct local_job *job, struct needs wanted) {
    wanted.block_bytes = max_u64(wanted.block_bytes, job->needs.block_bytes);
    wanted.scratch_bytes = max_u64(wanted.scratch_bytes, job->needs.scratch_bytes);
    if (job->needs.has_phases) /* its state is aligned from the end */
        wanted.block_bytes = round_up(wanted.block_bytes, BLOCK_PAGE_BYTES);
    if (wanted.block_bytes + wanted.scratch_bytes * job->needs.parts > room_of(job))
        return false;
    if (wanted.block_bytes > job->needs.block_bytes) {
        void *block;
        CHECK(posix_memalign(&block, BLOCK_PAGE_BYTES, wanted.block_bytes) == 0);
        free(job->block);
        job->block = memset(block, 0xff, wanted.block_bytes);
        set_segment(BLOCK_SEGMENT, job->block, wanted.block_bytes);
    }
    job->needs = (struct needs){wanted.block_bytes, wanted.scratch_bytes, job->needs.parts,
                                job->needs.has_phases};
    return true;
}

/* It has a thread of its own, since a job waits for each answer. */
struct grantor {
    struct local_job *job;
    struct channel channel;
};

static void *answer_requests(void *context) {
    struct grantor *grantor = context;
    struct local_job *job = grantor->job;
    struct channel *channel = &grantor->channel;
    msgpack_zone zone;
    CHECK(msgpack_zone_init(&zone, ZONE_CHUNK_BYTES));
    while (channel_fill(channel, true, NULL) == CORELANE_OK) {
        struct message message;
        if (message_next(channel, &zone, &message, NULL) == CORELANE_AGAIN)
            continue;
        CHECK(message.type == MESSAGE_ASK_MEMORY);
        bool is_granted =
            !job->refuses_memory && job->needs.parts == 1 && provide(job, message.request.wanted);
        struct grant grant = {message.request.token, is_granted, block_of(job),
                              job->needs.scratch_bytes};
        message = (struct message){MESSAGE_GRANT, .grant = grant};
        CHECK(message_queue(channel, &message, -1, NULL) == CORELANE_OK &&
              channel_flush(channel, true, NULL) == CORELANE_OK);
    }
    msgpack_zone_destroy(&zone);
    return NULL;
}

static void spoil_scratch(uint64_t bytes) {
    struct scratch *scratch = &worker.context.scratch;
    CHECK(scratch_resize(scratch, bytes, NULL) == CORELANE_OK);
    scratch_unpoison(scratch->base, scratch->bytes);
    memset(scratch->base, 0xff, scratch->bytes);
}

/* Leaves the result of part 0, or of one that failed, with the largest needs of any. */
static void run_parts(struct local_job *job, struct dispatch *dispatch, struct result *result,
                      corelane_error *err) {
    struct needs most = {0};
    corelane_status status = CORELANE_OK;
    dispatch->parts = job->needs.parts;
    for (uint32_t part = dispatch->parts; part-- > 0;) {
        dispatch->token = ++worker.token;
        dispatch->part = part;
        dispatch->block = block_of(job);
        dispatch->scratch_bytes = job->needs.scratch_bytes;
        spoil_scratch(dispatch->scratch_bytes);
        msgpack_zone_clear(job->zone);
        job_run(&worker.context, dispatch, job->zone, &worker.manifest, result, err);
        job->peak_scratch_bytes =
            max_u64(job->peak_scratch_bytes, worker.context.scratch.peak_bytes);
        if (result->outcome.status == CORELANE_AGAIN)
            status = CORELANE_AGAIN;
        else if (result->outcome.status != CORELANE_OK)
            return;
        most = (struct needs){max_u64(most.block_bytes, result->needs.block_bytes),
                              max_u64(most.scratch_bytes, result->needs.scratch_bytes),
                              result->needs.parts, result->needs.has_phases};
    }
    result->outcome.status = status;
    result->needs = most;
}

static corelane_status dispatch_until_done(struct local_job *job, struct dispatch *dispatch,
                                           corelane_error *err) {
    while (job->rounds < MAX_ROUNDS) {
        struct result result = {0};
        corelane_error failure = {0};
        dispatch->max_parts = job->rounds++ == 0 && !job->parts ? job->max_parts : 1;
        dispatch->may_have_phases = job->has_phases && dispatch->max_parts > 1;
        job->phases = 0;
        do {
            dispatch->phase = job->phases += job->needs.has_phases;
            run_parts(job, dispatch, &result, &failure);
        } while (result.outcome.status == CORELANE_OK && result.has_next_phase);
        if (result.outcome.status == CORELANE_OK)
            return read_manifest(job, result.manifest, err);
        if (result.outcome.status != CORELANE_AGAIN)
            return fail(err, result.outcome.status, "%s", failure.message);
        job->needs.parts = (uint32_t)max_u64(job->needs.parts, result.needs.parts);
        job->needs.has_phases |= result.needs.has_phases;
        if (!provide(job, result.needs))
            return fail(err, CORELANE_NO_MEMORY, "%s needs %s of scratch and a block of %s",
                        failure.message[0] ? failure.message : "the job",
                        bytes_text(result.needs.scratch_bytes).text,
                        bytes_text(result.needs.block_bytes).text);
    }
    return fail(err, CORELANE_AGAIN, "the job came back %d times", MAX_ROUNDS);
}

corelane_status local_job_run(struct local_job *job, corelane_error *err) {
    start_worker();
    local_job_free(job);
    require(job->threads <= MAX_THREADS && (job->zone = msgpack_zone_new(ZONE_CHUNK_BYTES)));
    if (job->threads > 1 && !worker.pools[job->threads])
        TRY(threads_create(job->threads, NULL, &worker.pools[job->threads], err));
    struct dependency dependencies[BLOCK_SEGMENT] = {0};
    TRY(write_task(job, dependencies, err));
    struct dispatch dispatch = {.dependencies = dependencies,
                                .dependency_count = COUNT_OF(dependencies),
                                .task = writer_span(&worker.task),
                                .room_bytes = room_of(job)};
    job->needs.parts = job->parts ? job->parts : 1;
    job->needs.has_phases = job->has_phases && job->parts > 1;

    int sockets[2];
    require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) == 0);
    struct channel channel = {sockets[0]};
    struct supply supply = {&channel, &worker.context.mappings};
    struct grantor grantor = {job, {sockets[1]}};
    pthread_t thread;
    require(pthread_create(&thread, NULL, answer_requests, &grantor) == 0);
    worker.context.supply = &supply;
    worker.context.threads = worker.pools[job->threads];
    worker.context.tile_bytes = job->tile_bytes;
    corelane_status status = dispatch_until_done(job, &dispatch, err);
    worker.context.supply = NULL;
    channel_close(&channel);
    pthread_join(thread, NULL);
    channel_close(&grantor.channel);
    writer_free(&supply.parked);
    writer_free(&supply.postponed);
    return status;
}

struct local_job local_job_fresh(const struct local_job *job) {
    struct local_job fresh = {0};
    memcpy(&fresh, job, offsetof(struct local_job, manifest));
    return fresh;
}

void local_job_free(struct local_job *job) {
    if (job->zone)
        msgpack_zone_free(job->zone);
    free(job->block);
    *job = local_job_fresh(job);
}

const corelane_view *local_job_output(const struct local_job *job, const char *key, int32_t patch) {
    for (size_t i = 0; i < job->manifest.output_count; i++) {
        const struct output *output = &job->manifest.outputs[i];
        if (output->patch == patch && (!key || strcmp(output->key, key) == 0))
            return &output->view;
    }
    fail_test("the job has no output '%s' for patch %" PRId32, key ? key : "", patch);
}
