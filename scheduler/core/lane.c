#include "scheduler/core/lane.h"

#include "scheduler/core/actions.h"

/* A cancelled job that is about to end anyway is not worth a new worker. */
#define RECALL_GRACE_NS (10 * NS_PER_MS)
/* A Python worker may have state that took long to build. */
#define PYTHON_RECALL_GRACE_NS NS_PER_S

bool lane_is_open(const struct lane *lane) {
    return lane->state == LANE_BUSY && lane->queued_ns < OPEN_LANE_NS &&
           lane->slot_count < LANE_MAX_SLOTS;
}

void lane_set_state(struct core *core, struct lane *lane, enum lane_state state) {
    if (lane->list)
        TAILQ_REMOVE(lane->list, lane, link);
    if (lane->state == LANE_IDLE)
        core->idle_scratch_bytes -= lane->scratch_bytes;
    lane->state = state;
    lane->list = NULL;
    if (lane->group) {
        lane->list = state == LANE_BUSY ? &core->busy_python : NULL;
    } else if (state == LANE_IDLE) {
        core->idle_scratch_bytes += lane->scratch_bytes;
        lane->list = &core->idle;
    } else if (lane_is_open(lane)) {
        lane->list = &core->open;
    }
    /* The lane that worked last has the warmest caches and page tables. */
    if (lane->list == &core->idle && !lane_is_taken(lane))
        TAILQ_INSERT_HEAD(lane->list, lane, link);
    else if (lane->list)
        TAILQ_INSERT_TAIL(lane->list, lane, link);
}

void lane_kill(struct core *core, struct lane *lane) {
    lane_set_state(core, lane, LANE_KILLED);
    lane->killed_ns = core->now_ns;
    core_emit(core, ACTION_KILL)->lane = lane->number;
}

bool lane_is_overdue(struct lane *lane, uint64_t now_ns) {
    for (uint32_t i = 0; i < lane->slot_count; i++)
        if (lane_slot(lane, i)->deadline_ns <= now_ns)
            return true;
    return false;
}

void lanes_recall(struct core *core, struct job *job) {
    uint64_t deadline_ns = core->now_ns + (job->group ? PYTHON_RECALL_GRACE_NS : RECALL_GRACE_NS);
    for (uint32_t part = 0; part < job->parts_dealt; part++) {
        struct lane *lane = job->worker ?: &core->lanes[job_part_time(job, part)->lane];
        for (uint32_t i = 0; i < lane->slot_count; i++) {
            struct slot *slot = lane_slot(lane, i);
            if (slot->job == job)
                slot->deadline_ns = min_u64(slot->deadline_ns, deadline_ns);
        }
    }
    core_wake_at(core, deadline_ns);
}

static void check_deadlines(struct core *core, struct lane *lane) {
    if (lane->state == LANE_BUSY && lane_is_overdue(lane, core->now_ns))
        lane_kill(core, lane);
    for (uint32_t i = 0; lane->state == LANE_BUSY && i < lane->slot_count; i++)
        core_wake_at(core, lane_slot(lane, i)->deadline_ns);
}

void lanes_check_deadlines(struct core *core) {
    for (uint32_t number = 0; number < core->config.lane_count; number++)
        check_deadlines(core, &core->lanes[number]);
    for (struct lane *worker = TAILQ_FIRST(&core->busy_python), *next; worker; worker = next) {
        next = TAILQ_NEXT(worker, link);
        check_deadlines(core, worker);
    }
}
