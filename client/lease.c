#include "client/lease.h"

#include "client/job.h"

static void set_state(struct leases *leases, struct lease *lease, unsigned state) {
    if (lease->state == LEASE_NEW && state != LEASE_NEW)
        LIST_INSERT_HEAD(&leases->list, lease, link);
    else if (lease->state != LEASE_NEW && state == LEASE_NEW)
        LIST_REMOVE(lease, link);
    leases->offered_count += (size_t)(state == LEASE_OFFERED) - (lease->state == LEASE_OFFERED);
    lease->state = state;
}

void lease_offer(corelane_pool *pool, struct lease *lease) {
    if (pool_lock(pool, NULL) != CORELANE_OK)
        return;
    CHECK(lease->state != LEASE_REVOKED);
    set_state(&pool->leases, lease, LEASE_OFFERED);
    pool_unlock(pool);
}

bool lease_claim(corelane_pool *pool, struct lease *lease) {
    if (pool_lock(pool, NULL) != CORELANE_OK)
        return false;
    bool is_intact = lease->state != LEASE_REVOKED;
    if (is_intact)
        set_state(&pool->leases, lease, LEASE_CLAIMED);
    pool_unlock(pool);
    return is_intact;
}

bool lease_is_revoked(corelane_pool *pool, const struct lease *lease) {
    if (pool_lock(pool, NULL) != CORELANE_OK)
        return true;
    bool is_revoked = lease->state == LEASE_REVOKED;
    pool_unlock(pool);
    return is_revoked;
}

void lease_end(corelane_pool *pool, struct lease *lease) {
    if (pool_lock(pool, NULL) != CORELANE_OK)
        return;
    set_state(&pool->leases, lease, LEASE_NEW);
    pool_unlock(pool);
}

void leases_revoke(corelane_pool *pool, uint64_t bytes) {
    uint64_t freed_bytes = 0;
    for (struct lease *lease = LIST_FIRST(&pool->leases.list); lease && freed_bytes < bytes;
         lease = LIST_NEXT(lease, link)) {
        if (lease->state != LEASE_OFFERED)
            continue;
        set_state(&pool->leases, lease, LEASE_REVOKED);
        /* From the back, so that no job starts in the room that another has just left. */
        for (size_t i = lease->job_count; i-- > 0;) {
            freed_bytes += lease->jobs[i]->block.bytes;
            job_revoke(lease->jobs[i]);
        }
        pool->revocations++;
    }
}
