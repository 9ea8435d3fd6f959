/* Feeds the core and carries out its actions. */
#include "scheduler/coordinator.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "proto/clock.h"
#include "proto/view.h"
#include "scheduler/python_process.h"

/* Address space only: pages count once they are touched. */
#define FIRST_SEGMENT_BYTES ((uint64_t)1 << 30)
/* A block is small if more than this many of its size fit in the budget. */
#define SMALL_BLOCK_SHARE 1024

struct deferred {
    struct event event;
    corelane_error failure;
};

static struct deferred *defer(struct coordinator *coordinator, struct event event) {
    coordinator->deferred = must_grow(coordinator->deferred, coordinator->deferred_count,
                                      &coordinator->deferred_capacity, sizeof(struct deferred));
    struct deferred *deferred = &coordinator->deferred[coordinator->deferred_count++];
    *deferred = (struct deferred){.event = event};
    return deferred;
}

/* To every process that maps the segment. */
static void tell_users(struct coordinator *coordinator, const struct segment *segment,
                       const struct message *message, int descriptor) {
    if (segment->peer) {
        link_send(segment->peer->link, message, descriptor);
        templates_send(segment->peer, message, descriptor);
    }
    for (int lane = 0; lane < coordinator->layout.lane_count; lane++)
        process_send(coordinator->processes[lane], message, descriptor);
}

struct setup coordinator_setup(const struct coordinator *coordinator, uint32_t lane) {
    const struct lane_place *place = &coordinator->layout.lanes[lane];
    return (struct setup){
        .version = PROTOCOL_VERSION,
        .threads = place->threads,
        .cpus = place->cpus,
        .cpu_count = (size_t)place->cpu_count,
        .nodes = place->nodes,
        .node_count = (size_t)place->node_count,
        .plugins = (const char **)coordinator->plugins,
        .plugin_count = coordinator->plugin_count,
    };
}

struct python_process **coordinator_python_process(struct coordinator *coordinator,
                                                   uint32_t number) {
    return &coordinator->python_processes[number - (uint32_t)coordinator->layout.lane_count];
}

struct message coordinator_segment_message(const struct coordinator *coordinator, uint32_t number) {
    const struct segment *segment = &coordinator->segments[number];
    return (struct message){MESSAGE_SEGMENT, .segment = {number, segment->bytes, segment->ranges}};
}

static void make_segment(struct coordinator *coordinator, const struct action *action) {
    struct deferred *answer =
        defer(coordinator, (struct event){EVENT_SEGMENT_MADE, .client = action->client});
    struct segment segment = {.bytes = action->block.bytes,
                              .peer = coordinator->peers[action->client]};
    if (segment_create(segment.bytes, &segment.descriptor, &answer->failure) != CORELANE_OK)
        return;
    while (coordinator->segment_count <= action->block.segment) {
        coordinator->segments = must_grow(coordinator->segments, coordinator->segment_count,
                                          &coordinator->segment_capacity, sizeof segment);
        coordinator->segments[coordinator->segment_count++] = (struct segment){0};
    }
    segment.ranges = (struct ranges){must_alloc(1, sizeof(struct range)), 1};
    segment.ranges.items[0].bytes = segment.bytes;
    coordinator->segments[action->block.segment] = segment;
    struct message notice = coordinator_segment_message(coordinator, action->block.segment);
    tell_users(coordinator, &segment, &notice, segment.descriptor);
}

static void unmap(struct coordinator *coordinator, struct block gap) {
    struct segment *segment = &coordinator->segments[gap.segment];
    ranges_cut(&segment->ranges, gap);
    tell_users(coordinator, segment, &(struct message){MESSAGE_UNMAP, .block = gap}, -1);
}

/* A client that has left is not told. The pages stay for as long as it has them mapped, so its
 * finished tensors stay whole. */
static void drop_segment(struct coordinator *coordinator, uint32_t number) {
    struct segment *segment = &coordinator->segments[number];
    tell_users(coordinator, segment,
               &(struct message){MESSAGE_DROP_SEGMENT, .segment.segment = number}, -1);
    close(segment->descriptor);
    free(segment->ranges.items);
    *segment = (struct segment){0};
}

static void respawn(struct coordinator *coordinator, uint32_t lane) {
    corelane_error err;
    if (coordinator->is_stopping || process_spawn(coordinator, lane, &err) == CORELANE_OK)
        return;
    coordinator->start_status = err.status;
    struct event death = {EVENT_LANE_DIED, .lane = lane, .cannot_start = true};
    defer(coordinator, death)->failure = err;
}

static void fork_python(struct coordinator *coordinator, const struct action *action) {
    corelane_error err;
    struct event death = {EVENT_LANE_DIED, .lane = action->lane, .cannot_start = true};
    if (python_process_fork(coordinator, action, &err) != CORELANE_OK)
        defer(coordinator, death)->failure = err;
}

static void probe(struct coordinator *coordinator, uint32_t number) {
    struct python_process *process = *coordinator_python_process(coordinator, number);
    defer(coordinator, (struct event){EVENT_PROBED, .lane = number,
                                      .is_waiting = python_process_is_waiting(process)});
}

static void report_retirement(struct coordinator *coordinator, const char *reason) {
    corelane_error err;
    error_set(&err, coordinator->start_status, "a worker cannot start: %s", reason);
    if (coordinator->lanes_awaited > 0)
        peer_welcome(coordinator->peers[OWNER], &err);
    else
        peers_warn_once(coordinator, err.message);
}

static void carry_out(struct coordinator *coordinator, const struct action *action) {
    bool is_python = action->lane >= (uint32_t)coordinator->layout.lane_count;
    switch (action->kind) {
    case ACTION_TELL_CLIENT:
        link_send(coordinator->peers[action->client]->link, &action->message, -1);
        break;
    case ACTION_TELL_LANE:
        if (is_python)
            python_process_send(*coordinator_python_process(coordinator, action->lane),
                                &action->message, -1);
        else
            process_send(coordinator->processes[action->lane], &action->message, -1);
        break;
    case ACTION_EVICT_CLIENT:
        link_break(coordinator->peers[action->client]->link, CORELANE_INVALID,
                   action->message.text);
        break;
    case ACTION_SPAWN:
        respawn(coordinator, action->lane);
        break;
    case ACTION_RETIRE:
        report_retirement(coordinator, action->message.text);
        break;
    case ACTION_KILL:
        if (is_python)
            python_process_stop(*coordinator_python_process(coordinator, action->lane));
        else
            process_kill(coordinator->processes[action->lane]);
        break;
    case ACTION_MAKE_SEGMENT:
        make_segment(coordinator, action);
        break;
    case ACTION_DROP_SEGMENT:
        drop_segment(coordinator, action->block.segment);
        break;
    case ACTION_DISCARD_PAGES:
        segment_discard(coordinator->segments[action->block.segment].descriptor, action->block);
        break;
    case ACTION_UNMAP:
        unmap(coordinator, action->block);
        break;
    case ACTION_FORK:
        fork_python(coordinator, action);
        break;
    case ACTION_PROBE:
        probe(coordinator, action->lane);
        break;
    }
}

static void step_once(struct coordinator *coordinator, const struct event *event) {
    core_step(coordinator->core, event, clock_now_ns(), &coordinator->actions);
    for (size_t i = 0; i < coordinator->actions.count && !coordinator->is_stopping; i++)
        carry_out(coordinator, &coordinator->actions.items[i]);
}

void coordinator_step(struct coordinator *coordinator, const struct event *event) {
    if (coordinator->is_stopping)
        return;
    step_once(coordinator, event);
    while (coordinator->deferred_count > 0) {
        struct deferred next = coordinator->deferred[--coordinator->deferred_count];
        if (next.failure.status != CORELANE_OK)
            next.event.text = next.failure.message;
        step_once(coordinator, &next.event);
    }
}

static void on_timer(uv_timer_t *timer) {
    struct coordinator *coordinator = timer->data;
    coordinator->timer_ns = CORE_NEVER;
    coordinator_step(coordinator, &(struct event){EVENT_TICK});
}

static void on_end_of_turn(uv_prepare_t *prepare) {
    struct coordinator *coordinator = prepare->data;
    links_flush(&coordinator->links);
    if (!coordinator->core || coordinator->is_stopping)
        return;
    uint64_t deadline_ns = core_deadline_ns(coordinator->core);
    if (deadline_ns >= coordinator->timer_ns)
        return;
    coordinator->timer_ns = deadline_ns;
    uv_update_time(&coordinator->loop);
    uint64_t now_ns = clock_now_ns(), wait_ns = deadline_ns > now_ns ? deadline_ns - now_ns : 0;
    uv_timer_start(&coordinator->timer, on_timer, wait_ns / NS_PER_MS + 1, 0);
}

void coordinator_init(struct coordinator *coordinator) {
    coordinator->timer_ns = CORE_NEVER;
    coordinator->started_ns = clock_now_ns();
    coordinator->warned = must_have(json_object());
    links_init(&coordinator->links, &coordinator->loop);
    uv_timer_init(&coordinator->loop, &coordinator->timer);
    uv_prepare_init(&coordinator->loop, &coordinator->end_of_turn);
    coordinator->timer.data = coordinator->end_of_turn.data = coordinator;
    uv_prepare_start(&coordinator->end_of_turn, on_end_of_turn);
    uv_unref((uv_handle_t *)&coordinator->end_of_turn);
}

static uint64_t within_limit(uint64_t bytes, int resource, uint64_t divisor) {
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur / divisor >= bytes)
        return bytes;
    return limit.rlim_cur / divisor / BLOCK_PAGE_BYTES * BLOCK_PAGE_BYTES;
}

static struct core_config choose_config(const struct layout *layout) {
    uint64_t budget = (uint64_t)min_i64((int64_t)(layout->memory_bytes / 2), VIEW_MAX_BYTES) * 2;
    uint64_t largest = round_up(budget, BLOCK_PAGE_BYTES);
    largest = within_limit(within_limit(largest, RLIMIT_FSIZE, 1), RLIMIT_AS, 16);
    return (struct core_config){(uint32_t)layout->lane_count, budget, FIRST_SEGMENT_BYTES, largest,
                                budget / SMALL_BLOCK_SHARE};
}

corelane_status coordinator_start(struct coordinator *coordinator, const struct hello *hello,
                                  corelane_error *err) {
    struct layout *layout = &coordinator->layout;
    TRY(layout_plan(&hello->layout, layout, err));
    coordinator->plan_json = must_have(json_dumps(layout->report, JSON_COMPACT));
    if (hello->is_plan_only)
        return CORELANE_OK;
    size_t index;
    json_t *warning;
    json_array_foreach(json_object_get(layout->report, "warnings"), index, warning) {
        peers_warn(coordinator, "%s", json_string_value(warning));
    }
    coordinator->worker_path = must_have(strdup(hello->worker_path));
    for (size_t i = 0; i < hello->plugin_count; i++)
        coordinator->plugins[coordinator->plugin_count++] = must_have(strdup(hello->plugins[i]));
    struct core_config config = choose_config(layout);
    coordinator->core = core_create(&config);
    coordinator->processes = must_alloc(config.lane_count, sizeof *coordinator->processes);
    coordinator->lanes_awaited = layout->lane_count;
    if (hello->listen_path)
        TRY(listener_open(coordinator, hello->listen_path, err));
    for (uint32_t lane = 0; lane < config.lane_count; lane++)
        TRY(process_spawn(coordinator, lane, err));
    return CORELANE_OK;
}

void coordinator_stop(struct coordinator *coordinator) {
    if (coordinator->is_stopping)
        return;
    coordinator->is_stopping = true;
    uv_timer_stop(&coordinator->timer);
    listener_close(coordinator->listener);
    for (int lane = 0; coordinator->processes && lane < coordinator->layout.lane_count; lane++)
        process_dismiss(coordinator->processes[lane]);
    for (uint32_t number = 0; number < CORE_MAX_CLIENTS; number++)
        peer_close(coordinator->peers[number]);
}

void coordinator_free(struct coordinator *coordinator) {
    core_destroy(coordinator->core);
    layout_free(&coordinator->layout);
    json_decref(coordinator->warned);
    links_free(&coordinator->links);
    for (size_t i = 0; i < coordinator->plugin_count; i++)
        free(coordinator->plugins[i]);
    for (size_t i = 0; i < coordinator->segment_count; i++)
        free(coordinator->segments[i].ranges.items);
    void *owned[] = {coordinator->actions.items, coordinator->deferred,
                     coordinator->worker_path,   coordinator->operations_json,
                     coordinator->worker_json,   coordinator->plan_json,
                     coordinator->processes,     coordinator->segments};
    for (size_t i = 0; i < COUNT_OF(owned); i++)
        free(owned[i]);
}
