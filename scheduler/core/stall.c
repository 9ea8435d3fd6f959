#include "scheduler/core/stall.h"

#include <stdio.h>

#include "scheduler/core/actions.h"
#include "scheduler/core/budget.h"
#include "scheduler/core/graph.h"

/* Time for another of the caller's threads to release something. */
#define STALL_GRACE_NS (200 * NS_PER_MS)

static void announce(struct core *core, struct client *client, uint64_t wanted_bytes) {
    client->remind_ns = 0;
    core_tell_client(core, client, MESSAGE_STALLED)->stall =
        (struct stall){++client->stall_number, .wanted_bytes = wanted_bytes};
}

void stall_review(struct core *core, struct client *client) {
    const struct job *first = queue_first(&client->starved);
    if (!first || client->running > 0 || client->ready_count > 0 ||
        core->ordered.client == client ||
        needs_least_bytes(&first->needs) <= budget_room_without_caches(core, client)) {
        client->stall_since_ns = 0;
    } else if (client->stall_since_ns == 0) {
        client->stall_since_ns = max_u64(core->now_ns, 1);
        announce(core, client, 0);
    } else if (client->remind_ns > core->now_ns) {
        core_wake_at(core, client->remind_ns);
    } else if (client->remind_ns > 0) {
        announce(core, client, 0);
    }
}

struct holders {
    uint64_t count, largest_bytes, largest_id;
};

static void count_holder(struct table_entry *entry, void *context) {
    const struct job *job = (const struct job *)entry;
    struct holders *holders = context;
    if (!job->extent || job->is_reclaimable)
        return;
    holders->count++;
    if (job->extent->block.bytes > holders->largest_bytes) {
        holders->largest_bytes = job->extent->block.bytes;
        holders->largest_id = entry->id;
    }
}

static void fail_for_memory(struct core *core, struct job *job) {
    struct client *client = job->client;
    struct holders holders = {0};
    table_each(&client->jobs, count_holder, &holders);
    char largest[96] = "", others[96] = "";
    if (holders.count > 0)
        snprintf(largest, sizeof largest, " (the largest is %s, from job %" PRIu64 ")",
                 bytes_text(holders.largest_bytes).text, holders.largest_id);
    uint64_t own_bytes = client->settled_bytes - client->reclaimable_bytes;
    uint64_t other_bytes = core->settled_bytes - core->reclaimable_bytes - own_bytes;
    if (other_bytes > 0)
        snprintf(others, sizeof others, ", and other programs hold %s",
                 bytes_text(other_bytes).text);
    corelane_error cause;
    error_set(&cause, CORELANE_NO_MEMORY,
              "the job needs %s, but %s of the %s budget is held by the inputs of waiting jobs and "
              "by %" PRIu64 " tensors and results that were not released%s%s; release some or "
              "raise the budget",
              bytes_text(needs_least_bytes(&job->needs)).text, bytes_text(own_bytes).text,
              bytes_text(budget_limit(core, client)).text, holders.count, largest, others);
    job_fail_for_memory(core, job, &cause);
}

/* The starved job that keeps `job` from running: itself, or one that it waits for. */
static struct job *find_blocker(struct job *job) {
    while (job && job->state == JOB_BLOCKED) {
        /* A writer that has failed waits only for its predecessors. */
        const struct edge *edge = job->edges + (job->is_doomed ? job->edge_count : 0);
        while (!edge->is_linked)
            edge++;
        job = edge->to;
    }
    return job && job->state == JOB_STARVED ? job : NULL;
}

void stall_answer(struct core *core, struct client *client, const struct stall *stall) {
    if (client->stall_since_ns == 0 || stall->number != client->stall_number)
        return;
    struct job *job = stall->id ? find_blocker((struct job *)table_find(&client->jobs, stall->id))
                                : queue_first(&client->starved);
    client->remind_ns = core->now_ns + STALL_GRACE_NS;
    if (!job)
        return;
    uint64_t bytes = needs_least_bytes(&job->needs);
    uint64_t room = budget_room_without_caches(core, client);
    if (bytes > room && stall->has_work_ahead) {
        announce(core, client, bytes - room);
        return;
    }
    if (queue_first_within(&client->starved, room)) {
        client->lets_one_pass = true;
        client->awaited_id = job->entry.id;
        return;
    }
    /* Other clients that are at work may yet release enough. */
    bool others_can_help =
        core->running > 0 &&
        bytes + client->settled_bytes - client->reclaimable_bytes <= budget_limit(core, client);
    if (!others_can_help && core->now_ns >= client->stall_since_ns + STALL_GRACE_NS) {
        fail_for_memory(core, job);
        client->remind_ns = core->now_ns;
    }
}
