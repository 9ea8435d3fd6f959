/* Caches give way. The block of a job that was submitted as a cache entry can be taken back while
 * no other job needs it. That takes no help from its client, which never reads such a block itself,
 * and so it works on a program that is busy elsewhere. */
#pragma once

#include "scheduler/core/state.h"

/* Call it whenever a job's references change. */
void cache_review(struct core *core, struct job *job);

/* The job is no cache entry from now on. */
void cache_withdraw(struct core *core, struct job *job);

/* Until `needy` has `bytes` of room at rest, which must be within its room without caches. */
void caches_give_way(struct core *core, const struct client *needy, uint64_t bytes);
