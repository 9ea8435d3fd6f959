#include "scheduler/core/budget.h"

#include "scheduler/core/actions.h"

/* A guest may hold three quarters of what the others leave, so one that stalls blocks nobody. */
static uint64_t room_beside(const struct core *core, const struct client *client, uint64_t others,
                            uint64_t own) {
    uint64_t left = minus_u64(core->config.budget_bytes, others);
    return minus_u64(client->is_guest ? left / 4 * 3 : left, own);
}

uint64_t budget_limit(const struct core *core, const struct client *client) {
    return room_beside(core, client, 0, 0);
}

uint64_t budget_room(const struct core *core, const struct client *client) {
    uint64_t own = client_block_bytes(client);
    uint64_t scratch = core->scratch_bytes - core->idle_scratch_bytes + core->promised_bytes;
    return room_beside(core, client, core->block_bytes - own + scratch, own);
}

uint64_t budget_room_at_rest(const struct core *core, const struct client *client) {
    return room_beside(core, client, core->settled_bytes - client->settled_bytes,
                       client->settled_bytes);
}

uint64_t budget_room_without_caches(const struct core *core, const struct client *client) {
    uint64_t own = client->settled_bytes - client->reclaimable_bytes;
    return room_beside(core, client, core->settled_bytes - core->reclaimable_bytes - own, own);
}

/* What a running job has already counts towards its `needs`. */
bool budget_leaves_headroom(const struct core *core, const struct job *job,
                            const struct needs *needs) {
    const struct client *client = job->client;
    bool ends_graph = job->readers == 0 && job->warm_lane >= 0;
    bool is_running = job->state == JOB_RUNNING;
    uint64_t feeding_bytes = client->feeding_bytes - job->feeding_bytes;
    if (feeding_bytes == 0 || client->running == (is_running ? 1 : 0) || needs->block_bytes == 0 ||
        job->task.size == 0 || ends_graph)
        return true;
    return needs_bytes(needs) + needs->block_bytes + feeding_bytes <=
           budget_room(core, client) + (is_running ? needs_bytes(&job->needs) : 0);
}

static void count_feeding(struct job *job) {
    bool feeds = job->readers > 0 && job->task.size > 0 && job->extent;
    uint64_t bytes = feeds ? job->extent->block.bytes : 0;
    job->client->feeding_bytes += bytes - job->feeding_bytes;
    job->feeding_bytes = bytes;
}

void budget_count_reader(struct job *job, int change) {
    job->readers += (uint32_t)change;
    count_feeding(job);
}

/* Takes an arena out of the totals before a change (-1), and puts it back afterwards (+1). */
static void count_arena(struct core *core, const struct arena *arena, uint64_t sign) {
    core->block_bytes += sign * arena->bytes[EXTENT_USED];
    core->warm_bytes += sign * arena->bytes[EXTENT_WARM];
}

bool budget_take_block(struct core *core, struct job *job, uint64_t bytes) {
    if (bytes == 0)
        return true;
    struct arena *arena = client_arena_for(core, job->client, bytes);
    count_arena(core, arena, -1);
    struct extent *extent = arena_take(arena, bytes);
    count_arena(core, arena, 1);
    if (!extent)
        return false;
    budget_shrink_block(core, job, 0);
    job->extent = extent;
    count_feeding(job);
    return true;
}

void budget_shrink_block(struct core *core, struct job *job, uint64_t bytes) {
    if (!job->extent)
        return;
    struct client *client = job->client;
    uint64_t before = core->block_bytes;
    struct arena *arena = core->segments[job->extent->block.segment].arena;
    count_arena(core, arena, -1);
    job->extent = arena_shrink(arena, job->extent, round_up(bytes, BLOCK_PAGE_BYTES));
    count_arena(core, arena, 1);
    count_feeding(job);
    if (job->state == JOB_ENDED) {
        client->settled_bytes -= before - core->block_bytes;
        core->settled_bytes -= before - core->block_bytes;
    }
}

void budget_set_scratch(struct core *core, struct lane *lane, uint64_t bytes) {
    if (bytes < lane->scratch_bytes && lane->state == LANE_IDLE)
        core_tell_lane(core, lane, MESSAGE_TRIM)->bytes = bytes;
    core->scratch_bytes += bytes - lane->scratch_bytes;
    if (lane->state == LANE_IDLE)
        core->idle_scratch_bytes += bytes - lane->scratch_bytes;
    lane->scratch_bytes = bytes;
}

static uint64_t counted_bytes(const struct core *core) {
    return core->block_bytes + core->warm_bytes + core->scratch_bytes + core->promised_bytes;
}

static uint64_t excess_bytes(const struct core *core, uint64_t coming_bytes) {
    return minus_u64(counted_bytes(core) + coming_bytes, core->config.budget_bytes);
}

static void cool_arena(struct core *core, struct arena *arena, uint64_t coming_bytes) {
    while (excess_bytes(core, coming_bytes) > 0 && arena->bytes[EXTENT_WARM] > 0) {
        uint64_t wanted = round_up(excess_bytes(core, coming_bytes), BLOCK_PAGE_BYTES);
        count_arena(core, arena, -1);
        struct block cooled = arena_cool(arena, wanted);
        count_arena(core, arena, 1);
        core_emit(core, ACTION_DISCARD_PAGES)->block = cooled;
    }
}

void budget_cool(struct core *core, uint64_t coming_bytes) {
    for (struct client *client = TAILQ_FIRST(&core->clients);
         client && excess_bytes(core, coming_bytes) > 0; client = TAILQ_NEXT(client, link)) {
        /* A discard costs a call, so one large one is better than many small ones. */
        cool_arena(core, &client->arenas[ARENA_LARGE], coming_bytes);
        cool_arena(core, &client->arenas[ARENA_SMALL], coming_bytes);
    }
}

void budget_reclaim(struct core *core, struct lane *spared, uint64_t spared_bytes) {
    if (excess_bytes(core, 0) > 0)
        budget_cool(core, 0);
    for (struct lane *lane = TAILQ_FIRST(&core->idle); lane && excess_bytes(core, 0) > 0;
         lane = TAILQ_NEXT(lane, link)) {
        uint64_t kept = minus_u64(lane->scratch_bytes, excess_bytes(core, 0));
        budget_set_scratch(core, lane, max_u64(kept, lane == spared ? spared_bytes : 0));
    }
    CHECK(excess_bytes(core, 0) == 0);
    core->peak_bytes = max_u64(core->peak_bytes, counted_bytes(core));
}
