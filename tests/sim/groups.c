/* Groups of Python workers, and whether the core shares the lanes with them as it should. */
#include <stdlib.h>

#include "scheduler/core/alloc.h"
#include "tests/sim/world.h"

#define MAX_FAILED_STARTS 16

struct sim_group *group_start(struct sim_client *client, uint32_t size, bool is_stateful) {
    struct sim_group *group = must_alloc(1, sizeof *group + size * sizeof(struct worker));
    *group = (struct sim_group){world.groups, client, ++client->last_group_id, size, is_stateful};
    for (uint32_t i = 0; i < size; i++)
        group->workers[i] = (struct worker){.state = WORKER_REAPED, .group = group};
    world.groups = group;
    struct group_request request = {group->id, size, is_stateful};
    world_step(&(struct event){EVENT_OPEN_GROUP, .client = client->number, .group = &request});
    return group;
}

static void note_end(struct sim_group *group, corelane_status status) {
    group->end = group->end ?: status;
}

void group_stop(struct sim_group *group) {
    note_end(group, CORELANE_CANCELLED);
    group->is_closed = true;
    world_step(
        &(struct event){EVENT_CLOSE_GROUP, .client = group->client->number, .id = group->id});
}

void group_lose_template(struct sim_group *group) {
    note_end(group, CORELANE_SYSTEM);
    tally.templates_lost++;
    world_step(&(struct event){EVENT_GROUP_LOST, .client = group->client->number, .id = group->id,
                               .text = "its template ended"});
}

void groups_note_leaving(const struct sim_client *client) {
    for (struct sim_group *group = world.groups; group; group = group->older)
        if (group->client == client)
            note_end(group, CORELANE_CANCELLED);
}

void groups_free(void) {
    for (struct sim_group *group; (group = world.groups); free(group)) {
        world.groups = group->older;
        for (uint32_t i = 0; i < group->size; i++) {
            expect(group->workers[i].state == WORKER_RETIRED,
                   "a Python worker outlives its client");
            free(group->workers[i].orders);
        }
    }
}

/* ---- Workers ---- */

void python_fork(const struct action *action) {
    struct sim_group *group = world.groups;
    while (group &&
           (group->client != world.numbered[action->client] || group->id != action->place.group))
        group = group->older;
    expect(group && !group->end, "a worker was forked for a group that has ended");
    require(action->place.index < group->size && action->place.host < world.config.lane_count);
    struct worker *worker = &group->workers[action->place.index];
    struct worker **numbered = &world.python_workers[action->lane - world.config.lane_count];
    expect(worker->life == 0 ? !*numbered
                             : *numbered == worker && worker->host == action->place.host,
           "Python worker %u has another's number, or has moved", action->lane);
    tally.python_replacements += worker->life > 0;
    *numbered = worker;
    worker->lane = action->lane;
    worker->host = action->place.host;
    worker_spawn(worker);
}

void python_note_death(struct worker *worker, bool had_orders) {
    struct sim_group *group = worker->group;
    worker->failed_starts += !had_orders;
    tally.states_lost += group->is_stateful && !group->end;
    if (worker->cannot_start || worker->failed_starts == MAX_FAILED_STARTS)
        note_end(group, CORELANE_SYSTEM);
    else if (group->is_stateful)
        note_end(group, CORELANE_CRASHED);
    if (!group->end)
        return;
    worker->state = WORKER_RETIRED;
    world.python_workers[worker->lane - world.config.lane_count] = NULL;
}

static void answer_probe(void *subject, uint64_t life) {
    struct worker *worker = subject;
    if (life != worker->life)
        return;
    const struct sim_job *job = worker_running_job(worker);
    world_step(&(struct event){EVENT_PROBED, .lane = worker->lane,
                               .is_waiting = job && world_chance(job->waiting_share)});
}

void python_probe(struct worker *worker) {
    expect(worker->heard < worker->given, "an idle Python worker was probed");
    tally.probes++;
    world_after(0, answer_probe, worker, worker->life);
}

/* ---- Results that wait in their worker for memory ---- */

static bool is_kept(const struct sim_job *job) {
    return job->keeper && job->keeper->life == job->keeper_life && !job->keeper->is_killed;
}

void python_keep_result(struct worker *worker, struct sim_job *job) {
    job->keeper = worker;
    job->keeper_life = worker->life;
    tally.results_kept++;
}

void python_withdraw(const struct worker *worker, uint64_t id) {
    for (struct sim_job *job = world.jobs; job; job = job->older) {
        if (job->client != worker->group->client || job->id != id)
            continue;
        expect(job->keeper == worker, "job %" PRIu64 " was withdrawn from the wrong worker", id);
        job->keeper = NULL;
        tally.results_withdrawn++;
    }
}

void python_check_end(const struct sim_job *job) {
    expect(!is_kept(job) || job->group->end, "the result of job %" PRIu64 " is kept for ever",
           job->id);
}

/* ---- Sharing lanes ---- */

static bool is_busy(const struct worker *worker) {
    return worker->heard < worker->given || worker->is_killed_busy;
}

uint32_t lane_busy_count(uint32_t lane) {
    uint32_t count = is_busy(&world.workers[lane]);
    for (const struct sim_group *group = world.groups; group; group = group->older)
        for (uint32_t i = 0; i < group->size; i++)
            count += group->workers[i].host == lane && is_busy(&group->workers[i]);
    return count;
}

static bool could_start(const struct worker *worker) {
    return worker_seems_idle(worker) && lane_busy_count(worker->host) == 0;
}

bool job_has_free_worker(const struct sim_job *job) {
    if (!job->group && (!world.groups || world.idle_count == 0))
        return world.idle_count > 0;
    const struct worker *workers = job->group ? job->group->workers : world.workers;
    for (uint32_t i = 0; i < (job->group ? job->group->size : world.config.lane_count); i++)
        if ((!job->pinned || job->pinned == i + 1) && could_start(&workers[i]))
            return true;
    return false;
}

void python_check_dispatch(const struct worker *worker, struct sim_job *job,
                           const struct dispatch *dispatch) {
    bool shares_lane = !is_busy(worker) && lane_busy_count(worker->host) > 0;
    expect(!shares_lane || world.has_waiting_jobs,
           "job %" PRIu64 " computes on lane %u beside another process", job->id, worker->host);
    tally.lanes_shared += shares_lane;
    expect(worker->group == job->group, "job %" PRIu64 " went to another group", job->id);
    if (!job->group)
        return;
    expect(!job->group->end, "job %" PRIu64 " runs in a group that has ended", job->id);
    expect(!job->pinned || worker == &job->group->workers[job->pinned - 1],
           "job %" PRIu64 " left the worker that it is pinned to", job->id);
    expect(!is_kept(job) || job->keeper == worker,
           "job %" PRIu64 " is made again although a worker keeps its result", job->id);
    require(dispatch->id == job->id && dispatch->parts == 1 && dispatch->scratch_bytes == 0);
    job->keeper = NULL;
    tally.python_dispatches++;
}

static bool is_surely_ready(const struct sim_job *job) {
    bool is_ready = !job->has_ended && !job->is_bare && !job->client->has_left && !job->dispatches;
    for (uint32_t i = 0; is_ready && i < job->input_count; i++)
        is_ready = job->inputs[i]->has_ended;
    for (uint32_t i = 0; is_ready && i < job->predecessor_count; i++)
        is_ready = job->predecessors[i]->has_ended;
    return is_ready;
}

void groups_check_nothing_idles(void) {
    for (const struct sim_job *job = world.jobs; job && !world.segment_client; job = job->older)
        expect(!is_surely_ready(job) || !job_has_free_worker(job),
               "job %" PRIu64 " of client %u is ready, and so is a worker for it", job->id,
               job->client->number);
}
