#include "scheduler/core/grant.h"

#include "scheduler/core/actions.h"
#include "scheduler/core/attempt.h"
#include "scheduler/core/budget.h"
#include "scheduler/core/schedule.h"
#include "scheduler/core/segments.h"

/* The job that asks, unless it is split or its attempt is lost already. */
static struct job *find_asker(struct lane *lane, uint64_t token) {
    if (lane->slot_count == 0 || lane_slot(lane, 0)->token != token)
        return NULL;
    struct job *job = lane_slot(lane, 0)->job;
    return job->needs.parts == 1 && !job->is_doomed ? job : NULL;
}

/* The same rules as for a job that starts. In its own client, earlier jobs get memory first. In
 * another, the job whose turn it is keeps its room, unless it waits for a release. */
static bool would_starve_another(const struct core *core, const struct job *job,
                                 uint64_t extra_bytes) {
    const struct job *own = queue_first(&job->client->starved);
    if (own && job_precedes(own, job))
        return true;
    struct client *client;
    TAILQ_FOREACH(client, &core->clients, link) {
        const struct job *next =
            client == job->client ? NULL : schedule_first_starved(core, client);
        if (next && needs_bytes(&next->needs) > 0 &&
            needs_least_bytes(&next->needs) <= budget_room_at_rest(core, client) &&
            needs_bytes(&next->needs) + extra_bytes > budget_room(core, client))
            return true;
    }
    return false;
}

static bool can_afford(const struct core *core, const struct lane *lane, const struct job *job,
                       const struct needs *total) {
    uint64_t extra_bytes = total->block_bytes - job->needs.block_bytes +
                           minus_u64(total->scratch_bytes, lane->scratch_bytes);
    /* Only a guest can meet the first limit and miss the second, by asking in small steps. */
    return extra_bytes == 0 ||
           (extra_bytes <= budget_room(core, job->client) &&
            needs_bytes(total) <= budget_room_without_caches(core, job->client) &&
            budget_leaves_headroom(core, job, total) &&
            !would_starve_another(core, job, extra_bytes));
}

static void answer(struct core *core, const struct lane *lane, struct grant grant) {
    core_tell_lane(core, lane, MESSAGE_GRANT)->grant = grant;
}

/* Returns false, with no answer, if all that the job lacks is a segment with room for its block. */
static bool decide(struct core *core, struct lane *lane, const struct memory_request *request) {
    struct job *job = find_asker(lane, request->token);
    struct needs wanted = {request->wanted.block_bytes,
                           lane->group ? 0 : request->wanted.scratch_bytes, 1};
    struct needs total = job ? job->needs : wanted;
    attempt_raise_needs(core, &total, &wanted);
    if (!job || core->ordered.client || !can_afford(core, lane, job, &total)) {
        answer(core, lane, (struct grant){request->token});
        return true;
    }
    if (total.block_bytes > job->needs.block_bytes &&
        !budget_take_block(core, job, total.block_bytes))
        return false;
    job->needs = total;
    attempt_raise_needs(core, &job->asked, &wanted);
    budget_set_scratch(core, lane, max_u64(lane->scratch_bytes, total.scratch_bytes));
    budget_reclaim(core, NULL, 0);
    answer(core, lane,
           (struct grant){request->token, true,
                          job->extent ? job->extent->block : (struct block){0},
                          lane->scratch_bytes});
    return true;
}

void grant_ask(struct core *core, struct lane *lane, const struct memory_request *request) {
    /* A worker that is being killed needs no answer. */
    if (lane->state == LANE_KILLED || decide(core, lane, request))
        return;
    core->open_request = (struct open_request){lane, *request};
    segments_ask(core, lane_slot(lane, 0)->job->client, NULL,
                 round_up(request->wanted.block_bytes, BLOCK_PAGE_BYTES));
}

void grant_resume(struct core *core) {
    if (!core->open_request.lane || core->ordered.client)
        return;
    struct open_request open = core->open_request;
    core->open_request.lane = NULL;
    /* No job starts while a segment is made, so a lane that is busy still has the same worker. */
    if (open.lane->state == LANE_BUSY && !decide(core, open.lane, &open.request))
        answer(core, open.lane, (struct grant){open.request.token});
}
