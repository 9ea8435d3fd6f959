#include "scheduler/core/caches.h"

#include "scheduler/core/actions.h"
#include "scheduler/core/budget.h"

static void set_reclaimable(struct core *core, struct job *job, bool is_reclaimable) {
    if (is_reclaimable == job->is_reclaimable)
        return;
    CHECK(job->extent);
    struct client *client = job->client;
    job->is_reclaimable = is_reclaimable;
    if (is_reclaimable)
        TAILQ_INSERT_HEAD(&client->reclaimable, job, link);
    else
        TAILQ_REMOVE(&client->reclaimable, job, link);
    uint64_t change = is_reclaimable ? job->extent->block.bytes : -job->extent->block.bytes;
    client->reclaimable_bytes += change;
    core->reclaimable_bytes += change;
}

void cache_review(struct core *core, struct job *job) {
    if (job->is_cache_entry)
        set_reclaimable(core, job, job->references == 1 && job->extent && !job->client->has_left);
}

void cache_withdraw(struct core *core, struct job *job) {
    set_reclaimable(core, job, false);
    job->is_cache_entry = false;
}

static void reclaim(struct core *core, struct job *job) {
    cache_withdraw(core, job);
    budget_shrink_block(core, job, 0);
    job->status = CORELANE_EMPTY;
    core_tell_client(core, job->client, MESSAGE_RECLAIMED)->id = job->entry.id;
}

/* The largest cache gives way first. In it, the entry that was used last goes first: a loader reads
 * each entry once an epoch, so that one will be needed last. */
void caches_give_way(struct core *core, const struct client *needy, uint64_t bytes) {
    while (budget_room_at_rest(core, needy) < bytes) {
        struct client *client, *largest = TAILQ_FIRST(&core->clients);
        TAILQ_FOREACH(client, &core->clients, link) {
            if (client->reclaimable_bytes > largest->reclaimable_bytes)
                largest = client;
        }
        CHECK(largest->reclaimable_bytes > 0);
        reclaim(core, TAILQ_FIRST(&largest->reclaimable));
    }
}
