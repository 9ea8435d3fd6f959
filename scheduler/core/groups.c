#include "scheduler/core/groups.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "scheduler/core/abort.h"
#include "scheduler/core/actions.h"
#include "scheduler/core/graph.h"
#include "scheduler/core/lane.h"

struct group *group_find(const struct client *client, uint64_t id) {
    struct group *group;
    LIST_FOREACH(group, &client->groups, link) {
        if (group->id == id)
            return group->is_closed ? NULL : group;
    }
    return NULL;
}

static void emit_fork(struct core *core, const struct lane *worker) {
    const struct group *group = worker->group;
    struct action *action = core_emit(core, ACTION_FORK);
    action->client = group->client->number;
    action->lane = worker->number;
    action->place =
        (struct python_place){group->id, (uint32_t)(worker - group->workers), worker->host->number};
}

/* The group's own workers are spread evenly, starting at the lane that hosts the fewest. */
static uint32_t find_emptiest_lane(const struct core *core) {
    uint32_t emptiest = 0;
    for (uint32_t i = 1; i < core->config.lane_count; i++)
        if (core->lanes[i].python_count < core->lanes[emptiest].python_count)
            emptiest = i;
    return emptiest;
}

static void add_workers(struct core *core, struct group *group, uint32_t size) {
    uint32_t lane_count = core->config.lane_count, first_host = find_emptiest_lane(core);
    for (uint32_t place = 0; group->size < size; place++) {
        if (core->python_workers[place])
            continue;
        struct lane *worker = core->python_workers[place] = &group->workers[group->size];
        worker->number = lane_count + place;
        worker->group = group;
        worker->host = &core->lanes[(first_host + group->size++) % lane_count];
        worker->host->python_count++;
        queue_init(&worker->pinned);
        emit_fork(core, worker);
    }
    group->live_count = size;
    core->python_count += size;
}

void group_open(struct core *core, struct client *client, const struct group_request *request) {
    if (request->id <= client->last_group_id) {
        core_evict(core, client, "it used a group's number twice");
        return;
    }
    struct group *group = must_alloc(1, sizeof *group + request->size * sizeof(struct lane));
    group->id = client->last_group_id = request->id;
    group->client = client;
    group->is_stateful = request->is_stateful;
    queue_init(&group->ready);
    LIST_INSERT_HEAD(&client->groups, group, link);
    if (core->python_count + request->size <= MAX_PYTHON_WORKERS)
        add_workers(core, group, request->size);
    else
        group_end(core, group, CORELANE_SYSTEM,
                  "%" PRIu32 " more Python workers would pass the limit of %d", request->size,
                  MAX_PYTHON_WORKERS);
}

static void fail_all(struct core *core, const struct group *group, const struct queue *queue) {
    for (struct job *job; (job = queue_first(queue));)
        job_fail(core, job, group->end.status, "%s", group->end.message);
}

/* Jobs that wait for inputs or for memory fail when their turn comes. */
void group_end(struct core *core, struct group *group, corelane_status status, const char *format,
               ...) {
    if (group->end.status == CORELANE_OK) {
        va_list args;
        va_start(args, format);
        vsnprintf(group->end.message, sizeof group->end.message, format, args);
        va_end(args);
        group->end.status = status;
    }
    fail_all(core, group, &group->ready);
    for (struct lane *worker = group->workers; worker < group->workers + group->size; worker++) {
        fail_all(core, group, &worker->pinned);
        for (uint32_t i = 0; i < worker->slot_count; i++)
            job_abort(core, lane_slot(worker, i)->job, group->end.status, group->end.message);
        if (worker->state != LANE_KILLED && worker->state != LANE_RETIRED)
            lane_kill(core, worker);
    }
}

void group_close(struct core *core, struct group *group) {
    group->is_closed = true;
    group_end(core, group, CORELANE_CANCELLED, GROUP_CLOSED_TEXT);
}

void group_replace(struct core *core, struct lane *worker, const struct event *death) {
    struct group *group = worker->group;
    bool cannot_start = death->cannot_start || worker->failed_starts == MAX_FAILED_STARTS;
    if (group->end.status == CORELANE_OK && !group->is_stateful && !cannot_start) {
        emit_fork(core, worker);
        return;
    }
    lane_set_state(core, worker, LANE_RETIRED);
    core->python_workers[worker->number - core->config.lane_count] = NULL;
    core->python_count--;
    worker->host->python_count--;
    group->live_count--;
    if (group->end.status != CORELANE_OK)
        return;
    int index = (int)(worker - group->workers);
    if (cannot_start)
        group_end(core, group, CORELANE_SYSTEM, "Python worker %d cannot start: %s", index,
                  death->text);
    else
        group_end(core, group, CORELANE_CRASHED,
                  "Python worker %d %s, and its state cannot be made again", index, death->text);
}

void groups_forget_closed(struct core *core, struct client *client) {
    for (struct group *group = LIST_FIRST(&client->groups), *next; group; group = next) {
        next = LIST_NEXT(group, link);
        if (!group->is_closed || group->live_count > 0 || group->unfinished > 0)
            continue;
        for (uint32_t i = 0; i < group->size; i++) {
            if (core->open_request.lane == &group->workers[i])
                core->open_request.lane = NULL;
            queue_free(&group->workers[i].pinned);
        }
        queue_free(&group->ready);
        LIST_REMOVE(group, link);
        free(group);
    }
}
