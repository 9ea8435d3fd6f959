/* Work that was done ahead, which the pool may give up when a caller waits for memory.
 *
 * While a lease is offered, any waiting thread may revoke it: its jobs are then cancelled, and
 * their memory is released. So its owner must claim it before it reads or names those jobs. It
 * still lets go of their handles, whatever has become of them. */
#pragma once

#include <sys/queue.h>

#include "corelane.h"

/* Starts as zero, and is changed only under the pool's mutex. */
struct lease {
    enum { LEASE_NEW, LEASE_OFFERED, LEASE_CLAIMED, LEASE_REVOKED } state;
    corelane_job **jobs; /* each after those that it depends on; only the owner may change these */
    size_t job_count;
    LIST_ENTRY(lease) link;
};

struct leases {
    LIST_HEAD(, lease) list; /* the newest first */
    size_t offered_count;
};

/* ---- These take the mutex. ---- */

/* A lease keeps the place in line that it got when it was first offered. */
void lease_offer(corelane_pool *pool, struct lease *lease);
/* False if it has been revoked. */
bool lease_claim(corelane_pool *pool, struct lease *lease);
bool lease_is_revoked(corelane_pool *pool, const struct lease *lease);
void lease_end(corelane_pool *pool, struct lease *lease);

/* ---- The caller holds the mutex. ---- */

/* Revokes the newest leases that are on offer, until they have given up `bytes` or none is left. */
void leases_revoke(corelane_pool *pool, uint64_t bytes);
