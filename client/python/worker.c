/* A Python worker's side of the protocol. It lasts as long as its process. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "client/python/inputs.h"
#include "client/tensor.h"
#include "proto/clock.h"
#include "proto/os.h"
#include "proto/supply.h"
#include "proto/view.h"

#define OUTPUT_ALIGNMENT 64
#define FAULT_AROUND_BYTES 65536
/* Each item of a dataset is a new array, and fresh pages cost more than filling them does. */
#define KEPT_HEAP_BYTES (512 << 20)

struct corelane_python_worker {
    struct channel channel;
    struct mappings mappings;
    struct supply supply;
    struct progress *progress;
    uint64_t queued_ns; /* when that was last read */
    uintptr_t heap_end; /* after the last job */

    /* The job in hand. */
    msgpack_zone zone;
    struct dispatch dispatch;
    struct task task;
    struct python_inputs inputs;
    struct manifest manifest;
    struct writer steps, encoded;
    uint64_t start_ns, start_cpu_ns;
};

/* ---- Starting ---- */

static corelane_status receive(corelane_python_worker *worker, struct message *message,
                               corelane_error *err) {
    corelane_status status;
    while ((status = message_next(&worker->channel, &worker->zone, message, err)) == CORELANE_AGAIN)
        TRY(channel_fill(&worker->channel, true, err));
    return status;
}

/* If pinning fails, the lane's own worker has said so. */
static void move_to_lane(const struct setup *setup) {
    struct os_set cpus = {{0}}, nodes = {{0}};
    for (size_t i = 0; i < setup->cpu_count; i++)
        os_set_add(&cpus, setup->cpus[i]);
    for (size_t i = 0; i < setup->node_count; i++)
        os_set_add(&nodes, setup->nodes[i]);
    if (setup->cpu_count > 0 && os_pin_process(0, &cpus) && setup->node_count > 0)
        os_prefer_nodes(&nodes);
}

static corelane_status set_up(corelane_python_worker *worker, int *threads, corelane_error *err) {
    struct message message;
    TRY(receive(worker, &message, err));
    if (message.type != MESSAGE_SETUP)
        return fail(err, CORELANE_INVALID, "the coordinator did not start with SETUP");
    int page = channel_take_descriptor(&worker->channel);
    worker->progress = os_shared_map(page, 0, sizeof *worker->progress);
    if (!worker->progress)
        return fail_errno(err, CORELANE_SYSTEM, "cannot map the page for its progress");
    close(page);
    move_to_lane(&message.setup);
    *threads = message.setup.threads;
    TRY(message_queue(&worker->channel,
                      &(struct message){MESSAGE_READY, .ready.version = PROTOCOL_VERSION}, -1,
                      err));
    return channel_flush(&worker->channel, true, err);
}

corelane_status corelane_python_worker_open(int socket, corelane_python_worker **worker,
                                            int *threads, corelane_error *err) {
    corelane_python_worker *made = *worker = calloc(1, sizeof *made);
    if (!made || !msgpack_zone_init(&made->zone, ZONE_CHUNK_BYTES))
        return fail_memory(err);
    made->channel = (struct channel){socket, .takes_descriptors = true};
    made->mappings.keeps_descriptors = true;
    made->supply = (struct supply){&made->channel, &made->mappings};
    if (!os_die_with_parent(NULL))
        return fail_errno(err, CORELANE_SYSTEM, "cannot start the thread that watches its parent");
    os_heap_keep(KEPT_HEAP_BYTES);
    return set_up(made, threads, err);
}

/* ---- Answering ---- */

static uint64_t cpu_now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}

/* The time that it spent in the queue for a core is read only when that could matter. It then
 * includes earlier jobs', which errs towards one job at a time. */
static void measure(corelane_python_worker *worker, struct result *result) {
    result->start_ns = worker->start_ns;
    result->end_ns = clock_now_ns();
    result->cpu_ns = cpu_now_ns() - worker->start_cpu_ns;
    uint64_t idle_ns = minus_u64(result->end_ns - result->start_ns, result->cpu_ns), queued_ns;
    if (idle_ns < result->cpu_ns / 4 || !os_thread_queued_ns(&queued_ns))
        return;
    result->waited_ns = minus_u64(idle_ns, queued_ns - worker->queued_ns);
    worker->queued_ns = queued_ns;
}

/* A failure to send shows at the next read. */
static void reply(corelane_python_worker *worker, struct outcome outcome, struct span manifest) {
    uint64_t block_bytes = worker->manifest.block_bytes;
    struct message message = {MESSAGE_RESULT, .result = {worker->dispatch.token,
                                                         outcome,
                                                         {block_bytes, 0, 1},
                                                         block_bytes,
                                                         .manifest = manifest}};
    python_inputs_close(&worker->inputs);
    mappings_close_windows(&worker->mappings, NULL);
    measure(worker, &message.result);
    worker->progress->token = 0;
    corelane_error failure;
    if (message_queue(&worker->channel, &message, -1, &failure) != CORELANE_OK) {
        message.result.outcome = (struct outcome){failure.status, failure.message};
        message.result.manifest = (struct span){0};
        if (message_queue(&worker->channel, &message, -1, NULL) != CORELANE_OK)
            _exit(1);
    }
    channel_flush(&worker->channel, true, NULL);
}

corelane_status corelane_python_worker_way_back(corelane_python_worker *worker, size_t input,
                                                corelane_tensor **way_back, corelane_error *err) {
    CHECK(input < python_inputs_count(&worker->inputs));
    const corelane_python_input *inputs = (const corelane_python_input *)worker->inputs.list.data;
    struct way_back record = {*corelane_tensor_view(inputs[input].tensor),
                              *python_inputs_provenance(&worker->inputs, input)};
    if (!record.provenance.is_known)
        return fail(err, CORELANE_EMPTY, "the input is no job's result");
    return tensor_of_way_back(&record, way_back, err);
}

void corelane_python_worker_time(corelane_python_worker *worker, const char *step, uint64_t ns) {
    struct step_time time = {zone_text(&worker->zone, step, strlen(step)), ns, .is_python = true};
    if (time.name && worker->steps.size / sizeof time < MAX_STEPS)
        writer_add(&worker->steps, &time, sizeof time);
}

void corelane_python_worker_answer(corelane_python_worker *worker, corelane_status status,
                                   const char *message, corelane_bytes details) {
    if (status != CORELANE_OK) {
        reply(worker, (struct outcome){status, message}, (struct span){details.data, details.size});
        return;
    }
    worker->manifest.steps = (struct step_time *)worker->steps.data;
    worker->manifest.step_count = worker->steps.size / sizeof(struct step_time);
    writer_clear(&worker->encoded);
    codec_write(&worker->encoded, manifest_fields, &worker->manifest);
    if (worker->encoded.failed)
        reply(worker, (struct outcome){CORELANE_NO_MEMORY, "out of memory"}, (struct span){0});
    else
        reply(worker, (struct outcome){CORELANE_OK}, writer_span(&worker->encoded));
}

/* ---- Taking a job ---- */

void corelane_python_worker_announce(corelane_python_worker *worker, const char *step,
                                     const char *subject) {
    struct progress *progress = worker->progress;
    snprintf(progress->step, sizeof progress->step, "%s", step);
    snprintf(progress->path, sizeof progress->path, "%s", subject);
}

static corelane_status begin(corelane_python_worker *worker, const struct dispatch *dispatch,
                             corelane_python_job *job, corelane_error *err) {
    struct task *task = &worker->task;
    worker->dispatch = *dispatch;
    worker->start_ns = clock_now_ns();
    worker->start_cpu_ns = cpu_now_ns();
    worker->manifest = (struct manifest){0};
    worker->progress->token = dispatch->token;
    corelane_python_worker_announce(worker, "a Python job", "");
    writer_clear(&worker->steps);
    *task = (struct task){0};
    TRY(codec_read(dispatch->task, &worker->zone, task_fields, task, err));
    TRY(python_inputs_open(&worker->inputs, task, dispatch, &worker->mappings, &worker->zone, err));
    *job = (corelane_python_job){
        .id = dispatch->id,
        .program = {task->program.data, task->program.size},
        .first_step = task->first_step,
        .end_step = task->end_step,
        .seed = task->seed,
        .epoch = task->epoch,
        .sample = task->sample,
        .inputs = (const corelane_python_input *)worker->inputs.list.data,
        .input_count = python_inputs_count(&worker->inputs),
    };
    return CORELANE_OK;
}

corelane_status corelane_python_worker_next(corelane_python_worker *worker,
                                            corelane_python_job *job, corelane_error *err) {
    if (worker->start_ns > 0)
        os_heap_drop_outgrown(&worker->heap_end, KEPT_HEAP_BYTES);
    for (;;) {
        struct message message;
        corelane_error failure;
        TRY(receive(worker, &message, err));
        if (message.type == MESSAGE_RELEASE) {
            *job = (corelane_python_job){message.id, .is_withdrawn = true};
            return CORELANE_OK;
        }
        if (message.type != MESSAGE_DISPATCH)
            TRY(supply_follow(&worker->supply, &message, err));
        else if (begin(worker, &message.dispatch, job, &failure) == CORELANE_OK)
            return CORELANE_OK;
        else
            reply(worker, (struct outcome){failure.status, failure.message}, (struct span){0});
    }
}

/* ---- Outputs ---- */

static corelane_status describe(corelane_python_worker *worker, const corelane_python_output *given,
                                struct output *output, corelane_error *err) {
    *output = (struct output){zone_text(&worker->zone, given->key, strlen(given->key)),
                              given->patch, given->view};
    if (!output->key)
        return fail_memory(err);
    if (given->patch >= MAX_PATCHES)
        return fail(err, CORELANE_INVALID, "a sample can have at most %d patches", MAX_PATCHES);
    TRY(view_check(&output->view, err));
    view_set_contiguous(&output->view);
    if (given->input < 0 || (size_t)given->input >= python_inputs_count(&worker->inputs))
        return CORELANE_OK;
    struct provenance *provenance = &output->provenance;
    *provenance = *python_inputs_provenance(&worker->inputs, (size_t)given->input);
    if (provenance->change == PYTHON_GRID)
        return CORELANE_OK;
    provenance->change = given->lost_at ? PYTHON_GRID : PYTHON_VALUES;
    snprintf(provenance->changed_by, sizeof provenance->changed_by, "%s", given->lost_at ?: "");
    return CORELANE_OK;
}

/* Those in the block get their offsets in it. */
static corelane_status lay_out(corelane_python_worker *worker, const corelane_python_output *given,
                               size_t count, corelane_error *err) {
    struct manifest *manifest = &worker->manifest;
    if (count > MAX_OUTPUTS)
        return fail(err, CORELANE_INVALID, "a job can have at most %d outputs", MAX_OUTPUTS);
    *manifest = (struct manifest){zone_alloc(&worker->zone, count, sizeof(struct output)), count};
    if (!manifest->outputs)
        return fail_memory(err);
    uint64_t inline_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        struct output *output = &manifest->outputs[i];
        TRY(describe(worker, &given[i], output, err));
        uint64_t bytes = (uint64_t)view_bytes(&output->view),
                 padded = round_up(bytes, OUTPUT_ALIGNMENT);
        if (inline_bytes + padded > INLINE_MAX_BYTES) {
            output->place = PLACE_SHARED;
            output->block = (struct block){.offset = manifest->block_bytes, .bytes = bytes};
            manifest->block_bytes += padded;
            continue;
        }
        inline_bytes += padded;
        if (!(output->view.data = zone_alloc(&worker->zone, bytes, 1)))
            return fail_memory(err);
        output->place = PLACE_INLINE;
        output->bytes = (struct span){output->view.data, bytes};
    }
    return CORELANE_OK;
}

/* A new worker has none of the pool's pages mapped. A fault on a read maps the neighbouring pages
 * too, and one on a write does not. */
static void map_pages(const volatile char *base, uint64_t bytes) {
    for (uint64_t at = 0; at < bytes; at += FAULT_AROUND_BYTES)
        (void)base[at];
}

corelane_status corelane_python_worker_place(corelane_python_worker *worker,
                                             corelane_python_output *outputs, size_t count,
                                             corelane_error *err) {
    TRY(lay_out(worker, outputs, count, err));
    struct block *block = &worker->dispatch.block;
    struct needs wanted = {worker->manifest.block_bytes, 0, 1};
    uint64_t scratch_bytes;
    if (wanted.block_bytes > block->bytes &&
        !supply_ask(&worker->supply, worker->dispatch.token, wanted, block, &scratch_bytes)) {
        reply(worker, (struct outcome){CORELANE_AGAIN, worker->progress->step}, (struct span){0});
        return CORELANE_AGAIN;
    }
    char *base;
    TRY(mappings_reach(&worker->mappings, *block, &base, err));
    if (wanted.block_bytes > 0 && !base)
        return fail(err, CORELANE_INVALID, "the job names memory that it does not have");
    map_pages(base, wanted.block_bytes);
    for (size_t i = 0; i < count; i++) {
        struct output *output = &worker->manifest.outputs[i];
        if (output->place == PLACE_SHARED) {
            output->view.data = base + output->block.offset;
            output->block.segment = block->segment;
            output->block.offset += block->offset;
        }
        outputs[i].view = output->view;
    }
    return CORELANE_OK;
}
