#include "scheduler/core/dispatch.h"

#include <stdio.h>

#include "scheduler/core/actions.h"
#include "scheduler/core/attempt.h"
#include "scheduler/core/budget.h"
#include "scheduler/core/groups.h"
#include "scheduler/core/lane.h"
#include "scheduler/core/load.h"

#define QUICK_JOB_NS (30 * NS_PER_US)
/* Stands in for the time of a job that has no history. */
#define UNKNOWN_JOB_NS (2 * OPEN_LANE_NS)

/* A reply that is held back for the next job's sake could come after its own job's deadline. */
static bool may_hold_replies(struct lane *lane, const struct slot *slot) {
    return slot->expected_ns < QUICK_JOB_NS && lane_slot(lane, 0)->deadline_ns == CORE_NEVER;
}

static void emit_dispatch(struct core *core, struct lane *lane, const struct slot *slot) {
    const struct job *job = slot->job;
    struct dependency *dependencies =
        must_have(zone_alloc(&core->zone, job->edge_count, sizeof *dependencies));
    for (uint32_t i = 0; i < job->edge_count; i++) {
        const struct job *input = job->edges[i].to;
        dependencies[i].manifest = (struct span){input->text, input->text_bytes};
        if (input->extent)
            dependencies[i].block = input->extent->block;
    }
    bool may_split = !job->is_planned && job->needs.parts == 1 && !job->group;
    /* Phases cost more work than they save time if the other lanes have jobs of their own. */
    uint64_t job_count = core->running + job->client->ready_count + job->client->starved.count;
    core_tell_lane(core, lane, MESSAGE_DISPATCH)->dispatch = (struct dispatch){
        .token = slot->token,
        .part = slot->part,
        .parts = job->needs.parts,
        .max_parts = may_split ? core->config.lane_count : 1,
        .is_quick = !lane->group && may_hold_replies(lane, slot),
        .block = job->extent ? job->extent->block : (struct block){0},
        .scratch_bytes = lane->scratch_bytes,
        .dependencies = dependencies,
        .dependency_count = job->edge_count,
        .task = job->task,
        .room_bytes = job->room_bytes,
        .id = job->group ? job->entry.id : 0,
        .may_have_phases =
            may_split && !job->is_denied_phases && job_count < core->config.lane_count,
        .phase = job->phase,
    };
}

void dispatch_part(struct core *core, struct lane *lane, struct job *job, uint64_t expected_ns) {
    uint64_t scratch_bytes = job->needs.scratch_bytes;
    core->promised_bytes -= scratch_bytes;
    budget_set_scratch(core, lane, max_u64(lane->scratch_bytes, scratch_bytes));
    budget_reclaim(core, lane, scratch_bytes);

    uint64_t left_ns = minus_u64(job->timeout_ms * NS_PER_MS, job->spent_ns);
    struct slot *slot = lane_slot(lane, lane->slot_count++);
    *slot = (struct slot){
        .job = job,
        .token = ++core->last_token,
        .deadline_ns = job->timeout_ms ? core->now_ns + left_ns : CORE_NEVER,
        /* No job may wait behind a phase, since the lane's scratch is promised to the next one. */
        .expected_ns = expected_ns && !job->phase ? expected_ns : UNKNOWN_JOB_NS,
        .part = job->parts_dealt,
    };
    struct part_time *time = job_part_time(job, job->parts_dealt++);
    *time = (struct part_time){lane->number, core->now_ns, core->now_ns};
    if (lane->group) {
        time->lane = lane->host->number;
        time->python_worker = (uint32_t)(lane - lane->group->workers) + 1;
        job->worker = lane;
        job->is_parked = false;
    }
    job->parts_out++;
    if (job->parts_dealt == job->needs.parts)
        TAILQ_REMOVE(&job->client->dealing, job, link);
    job->client->share_ns += slot->expected_ns;
    lane->queued_ns += slot->expected_ns;
    core->running++;
    core_wake_at(core, slot->deadline_ns);
    lane_set_state(core, lane, LANE_BUSY);
    emit_dispatch(core, lane, slot);
}

static struct slot take_first_slot(struct core *core, struct lane *lane, uint64_t took_ns) {
    struct slot slot = *lane_slot(lane, 0);
    lane->slot_count--;
    lane->first_slot = lane->slot_count ? (lane->first_slot + 1) % LANE_MAX_SLOTS : 0;
    lane->queued_ns -= slot.expected_ns;
    (lane->host ?: lane)->busy_ns += took_ns;
    core->running--;
    slot.job->parts_out--;
    slot.job->client->busy_ns += took_ns;
    slot.job->client->share_ns += took_ns - slot.expected_ns;
    return slot;
}

void dispatch_take_result(struct core *core, struct lane *lane, const struct result *result) {
    /* Once a worker is being killed, its death settles everything that it had in hand. */
    if (lane->state != LANE_BUSY || lane_slot(lane, 0)->token > result->token)
        return;
    if (lane_slot(lane, 0)->token != result->token || result->end_ns < result->start_ns) {
        lane_kill(core, lane);
        return;
    }
    uint64_t took_ns = minus_u64(result->end_ns - result->start_ns, result->waited_ns);
    struct slot slot = take_first_slot(core, lane, took_ns);
    (lane->host ?: lane)->jobs +=
        result->outcome.status != CORELANE_AGAIN && !result->has_next_phase;
    lane->failed_starts = 0;
    if (lane->group && lane->slot_count == 0)
        load_expect(core, lane, 0, 0);
    lane_set_state(core, lane, lane->slot_count > 0 ? LANE_BUSY : LANE_IDLE);
    attempt_part_answered(core, slot.job, slot.part, result);
    attempt_settle(core, slot.job);
}

/* The dispatch that the worker had in hand, or else the first: some job must answer for each death,
 * or one that kills its worker on arrival would be tried for ever. */
static uint64_t find_culprit(struct lane *lane, uint64_t token_in_hand) {
    for (uint32_t i = 0; i < lane->slot_count; i++)
        if (lane_slot(lane, i)->token == token_in_hand)
            return token_in_hand;
    return lane->slot_count > 0 ? lane_slot(lane, 0)->token : 0;
}

static void replace_worker(struct core *core, struct lane *lane, const struct event *event) {
    if (event->cannot_start || lane->failed_starts == MAX_FAILED_STARTS) {
        lane_set_state(core, lane, LANE_RETIRED);
        core->retired_count++;
        snprintf(core->retired_reason, sizeof core->retired_reason, "%s", event->text);
        struct action *action = core_emit(core, ACTION_RETIRE);
        action->lane = lane->number;
        action->message.text = core->retired_reason;
        return;
    }
    lane->restarts++;
    core_emit(core, ACTION_SPAWN)->lane = lane->number;
}

void dispatch_take_death(struct core *core, struct lane *lane, const struct event *event) {
    CHECK(lane->state != LANE_RETIRED);
    bool was_stopped = lane->state == LANE_KILLED && lane_is_overdue(lane, lane->killed_ns);
    uint64_t culprit = was_stopped ? 0 : find_culprit(lane, event->id);
    /* A Python worker runs the user's own start-up code after it has said that it is ready. */
    lane->failed_starts += lane->group ? lane->slot_count == 0 : lane->state == LANE_STARTING;
    if (lane->group)
        load_expect(core, lane, 0, 0);
    lane_set_state(core, lane, LANE_STARTING);
    budget_set_scratch(core, lane, 0);
    while (lane->slot_count > 0) {
        struct slot slot = take_first_slot(core, lane, lane_slot(lane, 0)->expected_ns);
        corelane_status blame = CORELANE_OK;
        if (slot.token == culprit)
            blame = CORELANE_CRASHED;
        else if (was_stopped && slot.deadline_ns <= lane->killed_ns)
            blame = CORELANE_TIMEOUT;
        attempt_part_lost(core, slot.job, blame, event);
        attempt_settle(core, slot.job);
    }
    (lane->group ? group_replace : replace_worker)(core, lane, event);
}
