#include "proto/message.h"

#include "proto/codec.h"
#include "proto/view.h"

#define MAX_CPUS 65536
#define MAX_RANGES (1 << 20)

static void outcome_fields(struct codec *codec, struct outcome *outcome) {
    codec_enum(codec, &outcome->status, CORELANE_SYSTEM);
    codec_text(codec, &outcome->message);
}

/* A size that can be added to a few others without overflow. */
static void size_field(struct codec *codec, uint64_t *bytes) {
    codec_u64(codec, bytes);
    codec_require(codec, *bytes <= (uint64_t)VIEW_MAX_BYTES << 6);
}

static void block_fields(struct codec *codec, struct block *block) {
    codec_u32(codec, &block->segment);
    size_field(codec, &block->offset);
    size_field(codec, &block->bytes);
}

static void ordinal_fields(struct codec *codec, struct ordinal *ordinal) {
    codec_i32(codec, &ordinal->index);
    codec_i32(codec, &ordinal->count);
}

static void needs_fields(struct codec *codec, struct needs *needs) {
    codec_u64(codec, &needs->block_bytes);
    codec_u64(codec, &needs->scratch_bytes);
    codec_u32(codec, &needs->parts);
    codec_bool(codec, &needs->has_phases);
}

static void range_fields(struct codec *codec, void *record) {
    struct range *range = record;
    size_field(codec, &range->offset);
    size_field(codec, &range->bytes);
}

static void layout_fields(struct codec *codec, void *record) {
    struct layout_request *layout = record;
    int32_t *counts[] = {&layout->workers,     &layout->threads_per_worker, &layout->cores,
                         &layout->spare_cores, &layout->share_index,        &layout->share_count};
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        codec_i32(codec, counts[i]);
    codec_i64(codec, &layout->expected_jobs);
    codec_u64(codec, &layout->memory_bytes);
    codec_bool(codec, &layout->oversubscribe);
    codec_optional_text(codec, &layout->cpus);
    codec_optional_text(codec, &layout->topology);
    ordinal_fields(codec, &layout->rank.world);
    ordinal_fields(codec, &layout->rank.local);
}

static void hello_fields(struct codec *codec, struct hello *hello) {
    codec_u32(codec, &hello->version);
    codec_record(codec, layout_fields, &hello->layout);
    codec_bool(codec, &hello->is_plan_only);
    codec_text(codec, &hello->worker_path);
    codec_optional_text(codec, &hello->listen_path);
    codec_values(codec, &hello->plugins, &hello->plugin_count, MAX_PLUGINS, codec_text_item);
}

static void welcome_fields(struct codec *codec, struct welcome *welcome) {
    codec_u32(codec, &welcome->version);
    outcome_fields(codec, &welcome->outcome);
    codec_i32(codec, &welcome->workers);
    codec_i32(codec, &welcome->threads);
    codec_require(codec, welcome->workers >= 0 && welcome->workers <= MAX_WORKERS);
    codec_text(codec, &welcome->plan_json);
    codec_text(codec, &welcome->operations_json);
    codec_text(codec, &welcome->worker_json);
}

static void submit_fields(struct codec *codec, struct submit *submit) {
    codec_u64(codec, &submit->id);
    codec_i32(codec, &submit->priority);
    codec_u32(codec, &submit->timeout_ms);
    codec_u32(codec, &submit->max_attempts);
    codec_u64(codec, &submit->signature);
    size_field(codec, &submit->block_bytes);
    codec_values(codec, &submit->dependencies, &submit->dependency_count, MAX_DEPENDENCIES,
                 codec_u64_item);
    codec_u32(codec, &submit->kept_count);
    codec_require(codec, submit->kept_count <= submit->dependency_count);
    codec_span(codec, &submit->task);
    codec_bool(codec, &submit->is_cache_entry);
    codec_bool(codec, &submit->is_stage);
    codec_u64(codec, &submit->group);
    codec_u32(codec, &submit->pinned);
    codec_values(codec, &submit->predecessors, &submit->predecessor_count, MAX_PREDECESSORS,
                 codec_u64_item);
    codec_u32(codec, &submit->source_count);
    codec_require(codec, submit->source_count <= submit->predecessor_count);
    codec_bool(codec, &submit->is_writer);
}

static void group_fields(struct codec *codec, struct group_request *group) {
    codec_u64(codec, &group->id);
    codec_u32(codec, &group->size);
    codec_require(codec, group->size >= 1 && group->size <= MAX_WORKERS);
    codec_bool(codec, &group->is_stateful);
}

static void fork_fields(struct codec *codec, struct fork_news *news) {
    codec_u32(codec, &news->index);
    outcome_fields(codec, &news->outcome);
    codec_i32(codec, &news->pid);
    codec_bool(codec, &news->has_handle);
    codec_i32(codec, &news->exit_code);
}

static void part_time_fields(struct codec *codec, void *record) {
    struct part_time *part = record;
    codec_u32(codec, &part->lane);
    codec_u64(codec, &part->start_ns);
    codec_u64(codec, &part->end_ns);
    codec_u32(codec, &part->python_worker);
}

static void done_fields(struct codec *codec, struct done *done) {
    codec_u64(codec, &done->id);
    outcome_fields(codec, &done->outcome);
    block_fields(codec, &done->block);
    codec_span(codec, &done->manifest);
    codec_u64(codec, &done->received_ns);
    codec_u32(codec, &done->attempts);
    codec_records(codec, &done->parts, &done->part_count, (size_t)MAX_WORKERS * MAX_PHASES,
                  part_time_fields);
    size_field(codec, &done->room_bytes);
    needs_fields(codec, &done->needs);
    codec_u64(codec, &done->cause_id);
    codec_u32(codec, &done->phase_parts);
}

static void setup_fields(struct codec *codec, struct setup *setup) {
    codec_u32(codec, &setup->version);
    codec_i32(codec, &setup->threads);
    codec_require(codec, setup->threads >= 1 && setup->threads <= MAX_THREADS_PER_WORKER);
    codec_values(codec, &setup->cpus, &setup->cpu_count, MAX_CPUS, codec_i32_item);
    codec_values(codec, &setup->nodes, &setup->node_count, MAX_CPUS, codec_i32_item);
    codec_values(codec, &setup->plugins, &setup->plugin_count, MAX_PLUGINS, codec_text_item);
    codec_bool(codec, &setup->wants_reports);
}

static void ready_fields(struct codec *codec, struct ready *ready) {
    codec_u32(codec, &ready->version);
    outcome_fields(codec, &ready->outcome);
    codec_text(codec, &ready->operations_json);
    codec_text(codec, &ready->worker_json);
    codec_values(codec, &ready->warnings, &ready->warning_count, MAX_READY_WARNINGS,
                 codec_text_item);
}

static void dependency_fields(struct codec *codec, void *record) {
    struct dependency *dependency = record;
    block_fields(codec, &dependency->block);
    codec_span(codec, &dependency->manifest);
}

static void dispatch_fields(struct codec *codec, struct dispatch *dispatch) {
    codec_u64(codec, &dispatch->token);
    codec_u32(codec, &dispatch->part);
    codec_u32(codec, &dispatch->parts);
    codec_require(codec, dispatch->part < dispatch->parts && dispatch->parts <= MAX_WORKERS);
    codec_u32(codec, &dispatch->max_parts);
    codec_bool(codec, &dispatch->is_quick);
    block_fields(codec, &dispatch->block);
    size_field(codec, &dispatch->scratch_bytes);
    codec_records(codec, &dispatch->dependencies, &dispatch->dependency_count, MAX_DEPENDENCIES,
                  dependency_fields);
    codec_span(codec, &dispatch->task);
    size_field(codec, &dispatch->room_bytes);
    codec_u64(codec, &dispatch->id);
    codec_bool(codec, &dispatch->may_have_phases);
    codec_u32(codec, &dispatch->phase);
}

static void grant_fields(struct codec *codec, struct grant *grant) {
    codec_u64(codec, &grant->token);
    codec_bool(codec, &grant->is_granted);
    block_fields(codec, &grant->block);
    size_field(codec, &grant->scratch_bytes);
}

static void result_fields(struct codec *codec, struct result *result) {
    codec_u64(codec, &result->token);
    outcome_fields(codec, &result->outcome);
    needs_fields(codec, &result->needs);
    size_field(codec, &result->used_block_bytes);
    codec_u64(codec, &result->start_ns);
    codec_u64(codec, &result->end_ns);
    codec_span(codec, &result->manifest);
    size_field(codec, &result->cpu_ns);
    size_field(codec, &result->waited_ns);
    codec_bool(codec, &result->has_next_phase);
}

static void message_fields(struct codec *codec, void *record) {
    struct message *message = record;
    codec_enum(codec, &message->type, MESSAGE_LAST);
    switch (message->type) {
    case MESSAGE_NONE:
        codec_require(codec, false);
        break;
    case MESSAGE_ASK_STATUS:
        break;
    case MESSAGE_HELLO:
        hello_fields(codec, &message->hello);
        break;
    case MESSAGE_WELCOME:
        welcome_fields(codec, &message->welcome);
        break;
    case MESSAGE_SUBMIT:
        submit_fields(codec, &message->submit);
        break;
    case MESSAGE_DONE:
        done_fields(codec, &message->done);
        break;
    case MESSAGE_RELEASE:
    case MESSAGE_CANCEL:
    case MESSAGE_FORGET:
    case MESSAGE_RECLAIMED:
    case MESSAGE_CLOSE_GROUP:
        codec_u64(codec, &message->id);
        break;
    case MESSAGE_TRIM:
        size_field(codec, &message->bytes);
        break;
    case MESSAGE_STALLED:
    case MESSAGE_STUCK:
        codec_u64(codec, &message->stall.number);
        codec_u64(codec, &message->stall.id);
        codec_bool(codec, &message->stall.has_work_ahead);
        size_field(codec, &message->stall.wanted_bytes);
        break;
    case MESSAGE_WARNING:
    case MESSAGE_STATUS:
        codec_text(codec, &message->text);
        break;
    case MESSAGE_SEGMENT:
    case MESSAGE_DROP_SEGMENT:
    case MESSAGE_ASK_SEGMENT:
        codec_u32(codec, &message->segment.segment);
        size_field(codec, &message->segment.bytes);
        codec_records(codec, &message->segment.ranges.items, &message->segment.ranges.count,
                      MAX_RANGES, range_fields);
        break;
    case MESSAGE_UNMAP:
        block_fields(codec, &message->block);
        break;
    case MESSAGE_SETUP:
        setup_fields(codec, &message->setup);
        break;
    case MESSAGE_READY:
        ready_fields(codec, &message->ready);
        break;
    case MESSAGE_DISPATCH:
        dispatch_fields(codec, &message->dispatch);
        break;
    case MESSAGE_ASK_MEMORY:
        codec_u64(codec, &message->request.token);
        needs_fields(codec, &message->request.wanted);
        break;
    case MESSAGE_GRANT:
        grant_fields(codec, &message->grant);
        break;
    case MESSAGE_RESULT:
        result_fields(codec, &message->result);
        break;
    case MESSAGE_OPEN_GROUP:
        group_fields(codec, &message->group);
        break;
    case MESSAGE_FORK:
    case MESSAGE_FORKED:
    case MESSAGE_EXITED:
        fork_fields(codec, &message->fork);
        break;
    }
}

corelane_status message_queue(struct channel *channel, const struct message *message,
                              int descriptor, corelane_error *err) {
    size_t begun = channel_begin_frame(channel);
    codec_write(&channel->out, message_fields, message);
    return channel_end_frame(channel, begun, descriptor, err);
}

corelane_status message_next(struct channel *channel, msgpack_zone *zone, struct message *message,
                             corelane_error *err) {
    struct span frame;
    TRY(channel_next(channel, &frame, err));
    msgpack_zone_clear(zone);
    memset(message, 0, sizeof *message);
    return codec_read(frame, zone, message_fields, message, err);
}
