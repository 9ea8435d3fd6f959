/* The memory budget. At all times, blocks in use + warm free pages + scratch <= the budget.
 * Warm pages and the scratch of idle lanes count as room, because they can be given back. */
#pragma once

#include "scheduler/core/state.h"

/* What the client could get with the coordinator to itself. */
uint64_t budget_limit(const struct core *core, const struct client *client);

/* What it could get now. */
uint64_t budget_room(const struct core *core, const struct client *client);

/* Its room once running jobs have ended, if their results were not kept. */
uint64_t budget_room_at_rest(const struct core *core, const struct client *client);

/* Its room at rest once every client's caches have given way. */
uint64_t budget_room_without_caches(const struct core *core, const struct client *client);

/* Whether the job may have `needs` while others of its client run. An intermediate is a result that
 * a later job will read, and many lanes could fill the budget with those, leaving no room for the
 * readers that free them. So a job that may add one must leave room for a second copy of them all.
 * With 30 MiB of intermediates, a job that makes 10 more starts only if 40 MiB stay free. */
bool budget_leaves_headroom(const struct core *core, const struct job *job,
                            const struct needs *needs);

/* `change` is 1 for a new job that depends on this one, and -1 once that has ended. */
void budget_count_reader(struct job *job, int change);

/* The block takes the place of any that the job has. If no segment has room, this returns false and
 * changes nothing. */
bool budget_take_block(struct core *core, struct job *job, uint64_t bytes);
void budget_shrink_block(struct core *core, struct job *job, uint64_t bytes);

/* An idle worker is told if that is less than it has. */
void budget_set_scratch(struct core *core, struct lane *lane, uint64_t bytes);

/* Gives warm pages back until the budget has room for `coming_bytes`, or there are none. */
void budget_cool(struct core *core, uint64_t coming_bytes);

/* Gives idle memory back until the budget holds. The lane `spared`, which may be NULL, keeps at
 * least `spared_bytes` of scratch. */
void budget_reclaim(struct core *core, struct lane *spared, uint64_t spared_bytes);
