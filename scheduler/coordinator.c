#include "scheduler/coordinator.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "proto/clock.h"
#include "proto/view.h"
#include "scheduler/listener.h"
#include "scheduler/process.h"
#include "scheduler/template.h"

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

/* ---- Clients ---- */

void coordinator_warn(struct coordinator *coordinator, const char *format, ...) {
    char text[CORELANE_MESSAGE_BYTES];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    if (coordinator->peers[OWNER])
        peer_warn(coordinator->peers[OWNER], text);
}

static void warn_once(struct coordinator *coordinator, const char *text) {
    if (json_object_get(coordinator->warned, text))
        return;
    json_object_set_new_nocheck(coordinator->warned, text, json_null());
    coordinator_warn(coordinator, "%s", text);
}

void coordinator_drop_peer(struct peer *peer) {
    if (!peer)
        return;
    struct coordinator *coordinator = peer->coordinator;
    segment_table_disown(&coordinator->segments, peer);
    if (peer->has_joined)
        coordinator_step(coordinator, &(struct event){EVENT_CLIENT_LEFT, .client = peer->number});
    while (!LIST_EMPTY(&peer->templates))
        template_close(LIST_FIRST(&peer->templates));
    coordinator->peers[peer->number] = NULL;
    link_close(peer->link);
    watch_stop(peer->watch);
    free(peer);
}

void coordinator_welcome(struct peer *peer, const corelane_error *failure) {
    struct coordinator *coordinator = peer->coordinator;
    struct message message = {MESSAGE_WELCOME, .welcome.version = PROTOCOL_VERSION};
    struct welcome *welcome = &message.welcome;
    if (failure) {
        welcome->outcome = (struct outcome){failure->status, failure->message};
    } else {
        welcome->workers = coordinator->layout.lane_count;
        for (int lane = 0; lane < welcome->workers; lane++)
            welcome->threads += coordinator->layout.lanes[lane].threads;
        welcome->plan_json = coordinator->plan_json;
        welcome->operations_json = coordinator->operations_json;
        welcome->worker_json = coordinator->worker_json;
    }
    link_send(peer->link, &message, -1);
    if (!failure && coordinator->core) {
        peer->has_joined = true;
        coordinator_step(coordinator, &(struct event){EVENT_CLIENT_JOINED, .client = peer->number,
                                                      .is_guest = peer->number != OWNER});
    } else if (peer->number == OWNER) {
        link_flush_now(peer->link);
        coordinator_stop(coordinator);
    } else {
        link_break(peer->link, CORELANE_INVALID, failure ? failure->message : "it came too early");
    }
}

/* ---- Segments ---- */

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

static void make_segment(struct coordinator *coordinator, const struct action *action) {
    struct deferred *answer =
        defer(coordinator, (struct event){EVENT_SEGMENT_MADE, .client = action->client});
    if (segment_table_add(&coordinator->segments, action->block, coordinator->peers[action->client],
                          &answer->failure) != CORELANE_OK)
        return;
    const struct segment *segment = &coordinator->segments.items[action->block.segment];
    struct message notice = segment_table_notice(&coordinator->segments, action->block.segment);
    tell_users(coordinator, segment, &notice, segment->descriptor);
}

static void unmap(struct coordinator *coordinator, struct block gap) {
    struct segment *segment = &coordinator->segments.items[gap.segment];
    ranges_cut(&segment->ranges, gap);
    tell_users(coordinator, segment, &(struct message){MESSAGE_UNMAP, .block = gap}, -1);
}

/* A client that has left is not told. The pages stay for as long as it has them mapped, so its
 * finished tensors stay whole. */
static void drop_segment(struct coordinator *coordinator, uint32_t number) {
    struct segment *segment = &coordinator->segments.items[number];
    tell_users(coordinator, segment,
               &(struct message){MESSAGE_DROP_SEGMENT, .segment.segment = number}, -1);
    segment_table_remove(&coordinator->segments, number);
}

/* ---- The lanes' own workers ---- */

static struct setup setup_of(const struct coordinator *coordinator, uint32_t lane) {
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

static void on_worker_ready(void *owner, uint32_t lane, const struct ready *ready) {
    struct coordinator *coordinator = owner;
    for (size_t i = 0; i < ready->warning_count; i++)
        warn_once(coordinator, ready->warnings[i]);
    if (!coordinator->operations_json && lane == 0) {
        coordinator->operations_json = must_have(strdup(ready->operations_json));
        coordinator->worker_json = must_have(strdup(ready->worker_json));
    }
    coordinator_step(coordinator, &(struct event){EVENT_LANE_READY, .lane = lane});
    if (coordinator->lanes_awaited > 0 && --coordinator->lanes_awaited == 0) {
        coordinator_welcome(coordinator->peers[OWNER], NULL);
        listener_start(coordinator->listener);
    }
}

static void on_worker_event(void *coordinator, const struct event *event) {
    coordinator_step(coordinator, event);
}

static void on_worker_printed(void *coordinator, uint32_t lane, const char *line) {
    coordinator_warn(coordinator, "worker %" PRIu32 ": %s", lane, line);
}

static void on_worker_ended(void *owner, const struct process_end *end) {
    struct coordinator *coordinator = owner;
    const struct event *death = end->death;
    coordinator->processes[death->lane] = NULL;
    if (coordinator->is_stopping)
        return;
    coordinator->lanes_awaited += end->was_ready && coordinator->lanes_awaited > 0;
    if (end->was_ready && !end->was_killed)
        coordinator_warn(coordinator, "worker %" PRIu32 " %s; starting another", death->lane,
                         death->text);
    coordinator->start_status = end->status;
    coordinator_step(coordinator, death);
}

static corelane_status spawn(struct coordinator *coordinator, uint32_t lane, corelane_error *err) {
    static const struct process_handlers handlers = {on_worker_ready, on_worker_event,
                                                     on_worker_printed, on_worker_ended};
    const struct process_options options = {&coordinator->links,
                                            coordinator->worker_path,
                                            lane,
                                            coordinator->layout.has_ulimit,
                                            &handlers,
                                            coordinator};
    TRY(process_spawn(&options, &coordinator->processes[lane], err));
    struct process *process = coordinator->processes[lane];
    struct setup setup = setup_of(coordinator, lane);
    setup.wants_reports = lane == 0 && !coordinator->operations_json;
    process_send(process, &(struct message){MESSAGE_SETUP, .setup = setup}, -1);
    for (uint32_t i = 0; i < coordinator->segments.count; i++) {
        struct message notice = segment_table_notice(&coordinator->segments, i);
        if (notice.segment.bytes > 0)
            process_send(process, &notice, coordinator->segments.items[i].descriptor);
    }
    return CORELANE_OK;
}

static void respawn(struct coordinator *coordinator, uint32_t lane) {
    corelane_error err;
    if (coordinator->is_stopping || spawn(coordinator, lane, &err) == CORELANE_OK)
        return;
    coordinator->start_status = err.status;
    struct event death = {EVENT_LANE_DIED, .lane = lane, .cannot_start = true};
    defer(coordinator, death)->failure = err;
}

static void report_retirement(struct coordinator *coordinator, const char *reason) {
    corelane_error err;
    error_set(&err, coordinator->start_status, "a worker cannot start: %s", reason);
    if (coordinator->lanes_awaited > 0)
        coordinator_welcome(coordinator->peers[OWNER], &err);
    else
        warn_once(coordinator, err.message);
}

/* ---- Python workers ---- */

/* Where the one with this number of the core's is kept. */
static struct python_process **python_process_at(struct coordinator *coordinator, uint32_t number) {
    return &coordinator->python_processes[number - (uint32_t)coordinator->layout.lane_count];
}

static void on_python_forked(void *owner, const struct peer *peer, struct python_process *process) {
    const struct coordinator *coordinator = owner;
    python_process_set_up(process, setup_of(coordinator, python_process_status(process).host));
    for (uint32_t i = 0; i < coordinator->segments.count; i++) {
        struct message notice = segment_table_notice(&coordinator->segments, i);
        if (coordinator->segments.items[i].peer == peer)
            python_process_send(process, &notice, coordinator->segments.items[i].descriptor);
    }
}

static void on_python_event(void *coordinator, const struct event *event) {
    if (event->kind == EVENT_LANE_DIED)
        *python_process_at(coordinator, event->lane) = NULL;
    coordinator_step(coordinator, event);
}

void coordinator_open_group(struct peer *peer, const struct group_request *request, int socket) {
    static const struct template_handlers handlers = {on_python_forked, on_python_event};
    struct coordinator *coordinator = peer->coordinator;
    template_open(peer, request, &coordinator->links, socket, &handlers, coordinator);
    coordinator_step(coordinator,
                     &(struct event){EVENT_OPEN_GROUP, .client = peer->number, .group = request});
}

static void fork_python(struct coordinator *coordinator, const struct action *action) {
    corelane_error err;
    struct event death = {EVENT_LANE_DIED, .lane = action->lane, .cannot_start = true};
    struct template *template =
        template_find(coordinator->peers[action->client], action->place.group);
    if (template_fork(template, action, python_process_at(coordinator, action->lane), &err) !=
        CORELANE_OK)
        defer(coordinator, death)->failure = err;
}

static void probe(struct coordinator *coordinator, uint32_t number) {
    struct python_process *process = *python_process_at(coordinator, number);
    defer(coordinator, (struct event){EVENT_PROBED, .lane = number,
                                      .is_waiting = python_process_is_waiting(process)});
}

/* ---- Events and actions ---- */

static void carry_out(struct coordinator *coordinator, const struct action *action) {
    bool is_python = action->lane >= (uint32_t)coordinator->layout.lane_count;
    switch (action->kind) {
    case ACTION_TELL_CLIENT:
        link_send(coordinator->peers[action->client]->link, &action->message, -1);
        break;
    case ACTION_TELL_LANE:
        if (is_python)
            python_process_send(*python_process_at(coordinator, action->lane), &action->message,
                                -1);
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
            python_process_stop(*python_process_at(coordinator, action->lane));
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
        segment_discard(coordinator->segments.items[action->block.segment].descriptor,
                        action->block);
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

/* ---- Starting and stopping ---- */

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

corelane_status coordinator_plan(struct coordinator *coordinator, const struct hello *hello,
                                 corelane_error *err) {
    struct layout *layout = &coordinator->layout;
    TRY(layout_plan(&hello->layout, layout, err));
    coordinator->plan_json = must_have(json_dumps(layout->report, JSON_COMPACT));
    return CORELANE_OK;
}

corelane_status coordinator_start(struct coordinator *coordinator, const struct hello *hello,
                                  corelane_error *err) {
    const struct layout *layout = &coordinator->layout;
    size_t index;
    json_t *warning;
    json_array_foreach(json_object_get(layout->report, "warnings"), index, warning) {
        coordinator_warn(coordinator, "%s", json_string_value(warning));
    }
    coordinator->worker_path = must_have(strdup(hello->worker_path));
    for (size_t i = 0; i < hello->plugin_count; i++)
        coordinator->plugins[coordinator->plugin_count++] = must_have(strdup(hello->plugins[i]));
    struct core_config config = choose_config(layout);
    coordinator->core = core_create(&config);
    coordinator->processes = must_alloc(config.lane_count, sizeof *coordinator->processes);
    coordinator->lanes_awaited = layout->lane_count;
    for (uint32_t lane = 0; lane < config.lane_count; lane++)
        TRY(spawn(coordinator, lane, err));
    return CORELANE_OK;
}

void coordinator_stop(struct coordinator *coordinator) {
    if (coordinator->is_stopping)
        return;
    coordinator->is_stopping = true;
    uv_timer_stop(&coordinator->timer);
    listener_close(coordinator->listener);
    for (int lane = 0; coordinator->processes && lane < coordinator->layout.lane_count; lane++)
        process_dismiss(coordinator->processes[lane],
                        core_lane_status(coordinator->core, (uint32_t)lane).is_idle);
    for (uint32_t number = 0; number < CORE_MAX_CLIENTS; number++)
        coordinator_drop_peer(coordinator->peers[number]);
}

void coordinator_free(struct coordinator *coordinator) {
    core_destroy(coordinator->core);
    layout_free(&coordinator->layout);
    json_decref(coordinator->warned);
    links_free(&coordinator->links);
    for (size_t i = 0; i < coordinator->plugin_count; i++)
        free(coordinator->plugins[i]);
    segment_table_free(&coordinator->segments);
    void *owned[] = {coordinator->actions.items, coordinator->deferred,
                     coordinator->worker_path,   coordinator->operations_json,
                     coordinator->worker_json,   coordinator->plan_json,
                     coordinator->processes};
    for (size_t i = 0; i < COUNT_OF(owned); i++)
        free(owned[i]);
}
