/* Turns events into calls on the core's parts, and keeps track of clients. */
#include "scheduler/core/core.h"

#include <stdlib.h>

#include "scheduler/core/abort.h"
#include "scheduler/core/actions.h"
#include "scheduler/core/caches.h"
#include "scheduler/core/dispatch.h"
#include "scheduler/core/grant.h"
#include "scheduler/core/graph.h"
#include "scheduler/core/groups.h"
#include "scheduler/core/lane.h"
#include "scheduler/core/load.h"
#include "scheduler/core/schedule.h"
#include "scheduler/core/segments.h"
#include "scheduler/core/stall.h"

struct core *core_create(const struct core_config *config) {
    struct core *core = must_alloc(1, sizeof *core);
    core->config = *config;
    core->deadline_ns = CORE_NEVER;
    must_have(msgpack_zone_init(&core->zone, ZONE_CHUNK_BYTES) ? core : NULL);
    TAILQ_INIT(&core->clients);
    TAILQ_INIT(&core->ending);
    TAILQ_INIT(&core->garbage);
    TAILQ_INIT(&core->idle);
    TAILQ_INIT(&core->open);
    TAILQ_INIT(&core->busy_python);
    core->lanes = must_alloc(config->lane_count, sizeof *core->lanes);
    for (uint32_t i = 0; i < config->lane_count; i++)
        core->lanes[i].number = i;
    return core;
}

uint64_t core_deadline_ns(const struct core *core) {
    return core->deadline_ns;
}

static void client_join(struct core *core, const struct event *event) {
    CHECK(!core->numbered[event->client]);
    struct client *client = must_alloc(1, sizeof *client);
    client->number = event->client;
    client->is_guest = event->is_guest;
    queue_init(&client->ready);
    queue_init(&client->starved);
    TAILQ_INIT(&client->dealing);
    TAILQ_INIT(&client->reclaimable);
    TAILQ_INSERT_TAIL(&core->clients, client, link);
    core->client_count++;
    core->numbered[event->client] = client;
}

static void release_entry(struct table_entry *entry, void *core) {
    struct job *job = (struct job *)entry;
    if (job->is_awaitable)
        job_forget(core, job);
    if (!job->is_released)
        job_release(core, job);
}

static void client_leave(struct core *core, struct client *client) {
    client->has_left = true;
    core->numbered[client->number] = NULL;
    if (core->ordered.client == client)
        core->ordered = (struct segment_order){0};
    while (!TAILQ_EMPTY(&client->reclaimable))
        cache_withdraw(core, TAILQ_FIRST(&client->reclaimable));
    struct group *group;
    LIST_FOREACH(group, &client->groups, link) {
        group_close(core, group);
    }
    /* Every other unfinished job of the client waits for one of these, and fails with it. */
    for (struct job *job; (job = queue_first(&client->ready)) ||
                          (job = queue_first(&client->starved)) ||
                          (job = TAILQ_FIRST(&client->dealing));)
        job_cancel(core, job);
    for (uint32_t i = 0; i < core->config.lane_count; i++) {
        struct lane *lane = &core->lanes[i];
        for (uint32_t k = 0; k < lane->slot_count; k++)
            if (lane_slot(lane, k)->job->client == client)
                job_cancel(core, lane_slot(lane, k)->job);
    }
}

/* A program keeps its finished tensors after it has left, so their pages must never be discarded.
 * They stay in use until no worker runs for it, and its segments can be dropped whole. */
static void forget_departed_clients(struct core *core) {
    for (struct client *client = TAILQ_FIRST(&core->clients), *next; client; client = next) {
        next = TAILQ_NEXT(client, link);
        groups_forget_closed(core, client);
        if (!client->has_left || client->unfinished > 0)
            continue;
        table_each(&client->jobs, release_entry, core);
        CHECK(client->feeding_bytes == 0);
        for (int i = 0; i < ARENA_COUNT; i++)
            segments_drop_all(core, &client->arenas[i]);
        if (!LIST_EMPTY(&client->groups)) /* whose workers are idle, and being stopped */
            continue;
        TAILQ_REMOVE(&core->clients, client, link);
        core->client_count--;
        table_free(&client->jobs);
        queue_free(&client->ready);
        queue_free(&client->starved);
        free(client);
    }
}

static void release_or_cancel(struct core *core, struct client *client, const struct event *event) {
    struct job *job = job_find_held(client, event->id);
    if (!job)
        core_evict(core, client, "it named a job that it does not hold");
    else if (event->kind == EVENT_CANCEL)
        job_cancel(core, job);
    else
        job_release(core, job);
}

static void forget(struct core *core, struct client *client, uint64_t id) {
    struct job *job = (struct job *)table_find(&client->jobs, id);
    if (job && job->state == JOB_ENDED && job->is_awaitable)
        job_forget(core, job);
    else
        core_evict(core, client, "it forgot a job that is no failed writer");
}

static void close_or_lose(struct core *core, struct client *client, const struct event *event) {
    struct group *group = group_find(client, event->id);
    if (!group)
        core_evict(core, client, "it named Python workers that it does not have");
    else if (event->kind == EVENT_CLOSE_GROUP)
        group_close(core, group);
    else
        group_end(core, group, CORELANE_SYSTEM, "%s", event->text);
}

static struct lane *find_worker(const struct core *core, uint32_t number) {
    uint32_t lane_count = core->config.lane_count;
    CHECK(number < lane_count + MAX_PYTHON_WORKERS);
    return number < lane_count ? &core->lanes[number] : core->python_workers[number - lane_count];
}

static void handle(struct core *core, const struct event *event) {
    struct lane *lane = find_worker(core, event->lane);
    CHECK(event->client < CORE_MAX_CLIENTS && lane);
    struct client *client = core->numbered[event->client];
    switch (event->kind) {
    case EVENT_TICK:
        core->deadline_ns = CORE_NEVER;
        lanes_check_deadlines(core);
        break;
    case EVENT_CLIENT_JOINED:
        client_join(core, event);
        break;
    case EVENT_CLIENT_LEFT:
        client_leave(core, client);
        break;
    case EVENT_SUBMIT:
        job_submit(core, client, event->submit, group_find(client, event->submit->group));
        break;
    case EVENT_RELEASE:
    case EVENT_CANCEL:
        release_or_cancel(core, client, event);
        break;
    case EVENT_FORGET:
        forget(core, client, event->id);
        break;
    case EVENT_STUCK:
        stall_answer(core, client, event->stall);
        break;
    case EVENT_SEGMENT_MADE:
        segments_made(core, event->text);
        break;
    case EVENT_LANE_READY:
        if (lane->state == LANE_STARTING) {
            lane->failed_starts = lane->group ? lane->failed_starts : 0;
            lane_set_state(core, lane, LANE_IDLE);
        }
        break;
    case EVENT_ASK_MEMORY:
        grant_ask(core, lane, event->request);
        break;
    case EVENT_RESULT:
        dispatch_take_result(core, lane, event->result);
        break;
    case EVENT_LANE_DIED:
        dispatch_take_death(core, lane, event);
        break;
    case EVENT_OPEN_GROUP:
        group_open(core, client, event->group);
        break;
    case EVENT_CLOSE_GROUP:
    case EVENT_GROUP_LOST:
        close_or_lose(core, client, event);
        break;
    case EVENT_PROBED:
        load_probed(core, lane, event->is_waiting);
        break;
    }
}

void core_step(struct core *core, const struct event *event, uint64_t now_ns, struct actions *out) {
    jobs_collect_garbage(core);
    msgpack_zone_clear(&core->zone);
    core->now_ns = now_ns;
    core->out = out;
    out->count = 0;
    handle(core, event);
    grant_resume(core);
    forget_departed_clients(core);
    schedule(core);
    core->out = NULL;
}

void core_destroy(struct core *core) {
    if (!core)
        return;
    struct actions ignored = {0};
    for (uint32_t i = 0; i < CORE_MAX_CLIENTS; i++)
        if (core->numbered[i])
            core_step(core, &(struct event){EVENT_CLIENT_LEFT, .client = i}, 0, &ignored);
    for (uint32_t i = 0; i < core->config.lane_count + MAX_PYTHON_WORKERS; i++) {
        const struct lane *worker = find_worker(core, i);
        if (worker && (worker->group || worker->slot_count > 0))
            core_step(core, &(struct event){EVENT_LANE_DIED, .lane = i, .text = ""}, 0, &ignored);
    }
    CHECK(TAILQ_EMPTY(&core->clients));
    jobs_collect_garbage(core);
    free(ignored.items);
    msgpack_zone_destroy(&core->zone);
    free(core->lanes);
    free(core);
}

struct memory_status core_memory_status(const struct core *core) {
    return (struct memory_status){
        core->config.budget_bytes, core->block_bytes,
        core->warm_bytes,          core->scratch_bytes + core->promised_bytes,
        core->peak_bytes,          core->reclaimable_bytes,
        core->mapped_bytes};
}

struct lane_status core_lane_status(const struct core *core, uint32_t lane) {
    static const char *const names[] = {"starting", "idle", "busy", "stopping", "retired"};
    struct lane *it = &core->lanes[lane];
    const struct job *job = it->slot_count ? lane_slot(it, 0)->job : NULL;
    int number = job && !job->client->has_left ? (int)job->client->number : -1;
    uint64_t dealt_ns = job ? job_part_time(job, lane_slot(it, 0)->part)->start_ns : CORE_NEVER;
    bool is_lent = it->state == LANE_IDLE && it->python_load > 0;
    return (struct lane_status){is_lent ? "python" : names[it->state],
                                it->state == LANE_IDLE,
                                number,
                                it->jobs,
                                it->busy_ns,
                                it->restarts,
                                dealt_ns};
}

struct client_status core_client_status(const struct core *core, uint32_t client) {
    const struct client *it = core->numbered[client];
    return (struct client_status){it->running,           it->ready_count, it->starved.count,
                                  it->unfinished,        it->finished,    it->busy_ns,
                                  client_block_bytes(it)};
}
