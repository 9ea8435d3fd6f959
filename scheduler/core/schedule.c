#include "scheduler/core/schedule.h"

#include <stdlib.h>

#include "scheduler/core/abort.h"
#include "scheduler/core/attempt.h"
#include "scheduler/core/budget.h"
#include "scheduler/core/caches.h"
#include "scheduler/core/dispatch.h"
#include "scheduler/core/graph.h"
#include "scheduler/core/lane.h"
#include "scheduler/core/load.h"
#include "scheduler/core/segments.h"
#include "scheduler/core/stall.h"

/* Longer jobs wait for an idle lane rather than behind another job. */
#define MAX_STACKED_JOB_NS (2500 * NS_PER_US)
/* About what one coordinator can deal in that time. More in hand would speed nothing up, and would
 * only hold more memory and leave every job's records cold by the time that it is answered. */
#define MAX_STACKED_JOBS 2048
/* The most lane time that a client can save up by being idle. The others wait while it is spent. */
#define MAX_CREDIT_NS (10 * NS_PER_MS)

struct round {
    bool is_memory_held;  /* for a starved job that will fit once running jobs end */
    bool needs_idle_lane; /* a job whose turn it is waits for one, so busy lanes must drain */
    bool wants_probes;    /* a Python job waits for one */
};

static const struct history *history_of(const struct core *core, const struct job *job) {
    const struct history *history = &core->history[job->signature % HISTORY_SIZE];
    return history->signature == job->signature && history->run_ns > 0 ? history : NULL;
}

/* Part i prefers lane i, which has the pages of that range mapped from the last time. */
static struct lane *idle_lane_for(struct core *core, const struct job *job, uint32_t parts) {
    int64_t warm = parts > 1 ? (int64_t)job->parts_dealt : job->warm_lane;
    if (warm >= 0 && core->lanes[warm].state == LANE_IDLE && !lane_is_taken(&core->lanes[warm]))
        return &core->lanes[warm];
    struct lane *first = TAILQ_FIRST(&core->idle);
    return first && !lane_is_taken(first) ? first : NULL;
}

static uint32_t expected_load(const struct core *core, const struct job *job) {
    const struct history *history = history_of(core, job);
    return history ? history->load : LOAD_FULL;
}

static struct lane *idle_worker_for(struct core *core, const struct round *round,
                                    const struct job *job, uint32_t parts) {
    return job->group ? load_find_worker(job, expected_load(core, job), round->needs_idle_lane)
                      : idle_lane_for(core, job, parts);
}

static bool is_starting(const struct group *group) {
    for (uint32_t i = 0; i < group->size; i++)
        if (group->workers[i].state == LANE_STARTING)
            return true;
    return false;
}

/* A busy worker that the job could wait behind. */
static struct lane *open_worker_for(struct core *core, const struct job *job) {
    if (!job->group)
        return TAILQ_FIRST(&core->open);
    if (job->worker)
        return lane_is_open(job->worker) ? job->worker : NULL;
    /* Or the first worker to be ready would get all of a pass's first jobs. */
    if (is_starting(job->group))
        return NULL;
    struct lane *worker;
    TAILQ_FOREACH(worker, &core->busy_python, link) {
        if (worker->group == job->group && lane_is_open(worker))
            break;
    }
    return worker;
}

/* Gives the job all of its memory and, unless it only wanted that, its first lane. */
static void admit(struct core *core, struct job *job, struct needs needs, struct lane *lane,
                  uint64_t run_ns) {
    struct client *client = job->client;
    if (!budget_take_block(core, job, needs.block_bytes)) {
        segments_ask(core, client, job, needs.block_bytes);
        return;
    }
    if (job->state == JOB_STARVED) {
        client->lets_one_pass = false;
        client->stall_since_ns = 0;
    }
    job->needs = needs;
    if (!lane) {
        budget_reclaim(core, NULL, 0);
        job_end(core, job);
        return;
    }
    if (job->times != &job->only_time)
        free(job->times);
    job->times = needs.parts > 1 ? must_alloc(needs.parts, sizeof *job->times) : &job->only_time;
    job->phase = needs.has_phases;
    job->phase_parts = needs.has_phases ? needs.parts : 0;
    job->room_bytes = budget_room_without_caches(core, client);
    job_set_state(job, JOB_RUNNING);
    TAILQ_INSERT_TAIL(&client->dealing, job, link);
    core->promised_bytes += needs.scratch_bytes * needs.parts;
    if (job->group)
        load_expect(core, lane, (uint32_t)max_u64(lane->load, expected_load(core, job)), run_ns);
    dispatch_part(core, lane, job, run_ns);
}

struct job *schedule_first_starved(const struct core *core, struct client *client) {
    if (client->lets_one_pass) {
        uint64_t room = budget_room_without_caches(core, client);
        struct job *job = (struct job *)table_find(&client->jobs, client->awaited_id);
        if (!job || job->state != JOB_STARVED || needs_least_bytes(&job->needs) > room)
            job = queue_first_within(&client->starved, room);
        if (job)
            return job;
        client->lets_one_pass = false;
    }
    return queue_first(&client->starved);
}

/* These return whether they changed anything. */

/* Caches give way as late and as little as they can: when the client has no running job whose end
 * could make room, and only for a job that then fits. A cache entry that no job is waiting for
 * gives way itself, rather than hold up the queue. */
static bool make_room(struct core *core, struct job *job) {
    struct client *client = job->client;
    uint64_t bytes = needs_least_bytes(&job->needs);
    if (job->is_cache_entry && job->readers == 0) {
        job_fail(core, job, CORELANE_EMPTY, "there was no room to keep its result");
        return true;
    }
    if (client->running > 0 || bytes > budget_room_without_caches(core, client))
        return false;
    caches_give_way(core, client, bytes);
    return true;
}

static bool fail_if_group_ended(struct core *core, struct job *job) {
    if (!job->group || job->group->end.status == CORELANE_OK)
        return false;
    job_fail(core, job, job->group->end.status, "%s", job->group->end.message);
    return true;
}

static bool advance_starved(struct core *core, struct round *round, struct job *job) {
    if (fail_if_group_ended(core, job))
        return true;
    struct client *client = job->client;
    struct needs *needs = &job->needs;
    uint64_t at_rest = budget_room_at_rest(core, client);
    if (needs->has_phases && needs_bytes(needs) > at_rest) {
        attempt_deny_phases(job);
        return true;
    }
    if (needs_least_bytes(needs) > at_rest)
        return !round->is_memory_held && make_room(core, job);
    /* Each part has scratch of its own, so fewer parts may fit where all do not. */
    if (needs_bytes(needs) > at_rest)
        needs->parts = job->asked.parts =
            (uint32_t)((at_rest - needs->block_bytes) / needs->scratch_bytes);
    if (needs_bytes(needs) > 0 && round->is_memory_held)
        return false;
    if (needs_bytes(needs) > budget_room(core, client)) {
        round->is_memory_held = true;
        return false;
    }
    if (!budget_leaves_headroom(core, job, needs))
        return false;
    struct lane *lane = job->task.size > 0 ? idle_worker_for(core, round, job, needs->parts) : NULL;
    if (job->task.size > 0 && !lane) {
        round->needs_idle_lane = true;
        return false;
    }
    admit(core, job, *needs, lane, 0);
    return true;
}

static bool advance_ready(struct core *core, struct round *round, struct job *job) {
    if (fail_if_group_ended(core, job))
        return true;
    /* History saves the round trip in which a worker would state the job's needs. */
    const struct history *history = history_of(core, job);
    const struct job *starved = queue_first(&job->client->starved);
    bool is_tight = round->is_memory_held || (starved && job_precedes(starved, job));
    if (history && (is_tight || needs_bytes(&history->needs) > budget_room(core, job->client) ||
                    !budget_leaves_headroom(core, job, &history->needs)))
        history = NULL;
    struct needs needs = history ? history->needs : (struct needs){.parts = 1};
    if (job->group) /* another kind of job may have had its signature */
        needs = (struct needs){needs.block_bytes, 0, 1};
    struct lane *lane = idle_worker_for(core, round, job, needs.parts);
    bool can_stack = history && history->run_ns < MAX_STACKED_JOB_NS && needs.parts == 1 &&
                     job->timeout_ms == 0 && job->attempts == 0 &&
                     core->running < core->config.lane_count + MAX_STACKED_JOBS;
    if (!lane && can_stack && !round->needs_idle_lane)
        lane = open_worker_for(core, job);
    if (!lane) {
        round->needs_idle_lane = true;
        return false;
    }
    if (is_tight) /* or the job would slip past the starved one in scratch that the lane kept */
        budget_set_scratch(core, lane, 0);
    admit(core, job, needs, lane, history ? history->run_ns : 0);
    return true;
}

/* The first job after `passed`, among those that are next in one of the groups' queues. */
static struct job *next_python_job(const struct client *client, const struct job *passed) {
    struct job *next = NULL;
    struct group *group;
    LIST_FOREACH(group, &client->groups, link) {
        for (uint32_t i = 0; i <= (group->pinned_count > 0 ? group->size : 0); i++) {
            struct job *job = queue_first(i == 0 ? &group->ready : &group->workers[i - 1].pinned);
            if (job && (!passed || job_precedes(passed, job)) && (!next || job_precedes(job, next)))
                next = job;
        }
    }
    return next;
}

/* Python jobs wait for different workers, so one that cannot start holds up only its own queue.
 * Tries those after `*passed` that come before `limit`, which may be NULL. */
static bool advance_python(struct core *core, struct round *round, const struct client *client,
                           const struct job **passed, const struct job *limit) {
    for (struct job *job; (job = next_python_job(client, *passed)); *passed = job) {
        if (limit && job_precedes(limit, job))
            break;
        bool needed_idle_lane = round->needs_idle_lane;
        if (advance_ready(core, round, job))
            return true;
        /* A job whose own worker is busy or starting has no use for an idle lane. */
        if (job->worker && job->worker->state != LANE_IDLE)
            round->needs_idle_lane = needed_idle_lane;
        round->wants_probes = true;
    }
    return false;
}

static bool advance(struct core *core, struct round *round, struct client *client) {
    if (core->ordered.client)
        return false;
    struct job *dealing = TAILQ_FIRST(&client->dealing);
    struct job *starved = schedule_first_starved(core, client);
    struct job *ready = queue_first(&client->ready);
    if (core->retired_count == core->config.lane_count && (dealing || starved || ready)) {
        corelane_error cause;
        error_set(&cause, CORELANE_SYSTEM, "no worker can start: %s", core->retired_reason);
        job_abort(core, dealing ?: starved ?: ready, cause.status, cause.message);
        return true;
    }
    struct lane *lane = dealing ? idle_lane_for(core, dealing, dealing->needs.parts) : NULL;
    if (lane) {
        const struct history *history = history_of(core, dealing);
        dispatch_part(core, lane, dealing, history ? history->run_ns : 0);
        return true;
    }
    round->needs_idle_lane |= dealing != NULL;
    const struct job *passed = NULL;
    if (ready && (!starved || job_precedes(ready, starved)) &&
        (advance_python(core, round, client, &passed, ready) || advance_ready(core, round, ready)))
        return true;
    if (starved && (advance_python(core, round, client, &passed, starved) ||
                    advance_starved(core, round, starved)))
        return true;
    /* Jobs behind a starved one may still be small enough to need no memory. */
    if (starved && ready &&
        (advance_python(core, round, client, &passed, ready) || advance_ready(core, round, ready)))
        return true;
    return advance_python(core, round, client, &passed, NULL);
}

static struct client *next_client(struct core *core) {
    struct client *client, *next = NULL;
    TAILQ_FOREACH(client, &core->clients, link) {
        if (!client->is_passed && (!next || client->share_ns < next->share_ns))
            next = client;
    }
    return next;
}

void schedule(struct core *core) {
    struct client *client;
    uint64_t least_share_ns = CORE_NEVER;
    TAILQ_FOREACH(client, &core->clients, link) {
        client->is_passed = client->unfinished == 0 || client->has_left;
        if (client->running == 0 && client->share_ns + MAX_CREDIT_NS < core->share_floor_ns)
            client->share_ns = core->share_floor_ns - MAX_CREDIT_NS;
        if (client->running + client->ready_count > 0)
            least_share_ns = min_u64(least_share_ns, client->share_ns);
    }
    if (least_share_ns != CORE_NEVER)
        core->share_floor_ns = max_u64(core->share_floor_ns, least_share_ns);

    struct round round = {0};
    while ((client = next_client(core)))
        client->is_passed = !advance(core, &round, client);
    if (round.needs_idle_lane || round.wants_probes)
        load_probe(core);
    TAILQ_FOREACH(client, &core->clients, link) {
        if (client->starved.count > 0 || client->stall_since_ns > 0)
            stall_review(core, client);
    }
}
