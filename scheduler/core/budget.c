/* The memory budget. At all times, blocks in use + warm free pages + scratch <= the budget.
 * Warm pages and the scratch of idle lanes count as room, because they can be given back. */
#include "proto/view.h"
#include "scheduler/core/state.h"

static uint64_t minus(uint64_t a, uint64_t b) {
    return a > b ? a - b : 0;
}

/* A guest may hold three quarters of what the others leave, so one that stalls blocks nobody. */
static uint64_t room_beside(const struct core *core, const struct client *client, uint64_t others,
                            uint64_t own) {
    uint64_t left = minus(core->config.budget_bytes, others);
    return minus(client->is_guest ? left / 4 * 3 : left, own);
}

/* What the client could get with the coordinator to itself. */
uint64_t budget_limit(const struct core *core, const struct client *client) {
    return room_beside(core, client, 0, 0);
}

bool budget_refuse_if_hopeless(struct core *core, struct job *job) {
    uint64_t bytes = needs_least_bytes(&job->needs), limit = budget_limit(core, job->client);
    if (bytes > limit)
        job_fail(core, job, CORELANE_NO_MEMORY, "the job needs %s of memory but the budget is %s",
                 bytes_text(bytes).text, bytes_text(limit).text);
    return bytes > limit;
}

uint64_t budget_room(const struct core *core, const struct client *client) {
    uint64_t own = client->arena.bytes[EXTENT_USED];
    uint64_t scratch = core->scratch_bytes - core->idle_scratch_bytes + core->promised_bytes;
    return room_beside(core, client, core->block_bytes - own + scratch, own);
}

/* The room once running jobs have ended, if their results were not kept. */
uint64_t budget_room_at_rest(const struct core *core, const struct client *client) {
    return room_beside(core, client, core->settled_bytes - client->settled_bytes,
                       client->settled_bytes);
}

/* Many lanes could fill the budget with intermediates and leave no room for the jobs that would
 * free them. So a job that may add one must leave as much room as they would then all take, or
 * else run alone. */
bool budget_leaves_headroom(const struct core *core, const struct job *job,
                            const struct needs *needs) {
    const struct client *client = job->client;
    bool ends_graph = job->readers == 0 && job->warm_lane >= 0;
    if (client->feeding_bytes == 0 || client->running == 0 || needs->block_bytes == 0 ||
        job->task.size == 0 || ends_graph)
        return true;
    return needs_bytes(needs) + needs->block_bytes + client->feeding_bytes <=
           budget_room(core, client);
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

static void ask_for_segment(struct core *core, struct job *job, uint64_t bytes) {
    struct client *client = job->client;
    uint32_t segment = 0;
    while (segment < MAX_SEGMENTS && core->segment_is_taken[segment])
        segment++;
    int count = client->arena.segment_count;
    if (segment == MAX_SEGMENTS || count == ARENA_MAX_SEGMENTS) {
        job_fail(core, job, CORELANE_NO_MEMORY,
                 "none of the %d segments of shared memory has room for a block of %s", count,
                 bytes_text(bytes).text);
        return;
    }
    uint64_t usual = min_u64(core->config.segment_bytes << min_u64((uint64_t)count, 16),
                             core->config.max_segment_bytes);
    core->segment_is_taken[segment] = true;
    client->segment_job = job;
    client->wanted_segment = (struct block){segment, 0, max_u64(bytes, usual)};
    struct action *action = core_emit(core, ACTION_MAKE_SEGMENT);
    action->client = client->number;
    action->block = client->wanted_segment;
}

/* Returns false if the job must wait for a new segment, or has failed for want of one. */
bool budget_take_block(struct core *core, struct job *job, uint64_t bytes) {
    CHECK(!job->extent);
    if (bytes == 0)
        return true;
    struct arena *arena = &job->client->arena;
    count_arena(core, arena, -1);
    job->extent = arena_take(arena, bytes);
    count_arena(core, arena, 1);
    count_feeding(job);
    if (job->extent)
        return true;
    ask_for_segment(core, job, bytes);
    return false;
}

void budget_segment_made(struct core *core, struct client *client, const char *failure) {
    struct block wanted = client->wanted_segment;
    CHECK(wanted.bytes > 0);
    struct job *job = client->segment_job;
    client->wanted_segment = (struct block){0};
    client->segment_job = NULL;
    if (!failure) {
        arena_add_segment(&client->arena, wanted.segment, wanted.bytes);
        return;
    }
    core->segment_is_taken[wanted.segment] = false;
    if (job)
        job_fail(core, job, CORELANE_NO_MEMORY, "%s", failure);
}

void budget_shrink_block(struct core *core, struct job *job, uint64_t bytes) {
    if (!job->extent)
        return;
    struct client *client = job->client;
    uint64_t before = core->block_bytes;
    count_arena(core, &client->arena, -1);
    job->extent = arena_shrink(&client->arena, job->extent, round_up(bytes, ARENA_PAGE_BYTES));
    count_arena(core, &client->arena, 1);
    count_feeding(job);
    if (job->state == JOB_ENDED) {
        client->settled_bytes -= before - core->block_bytes;
        core->settled_bytes -= before - core->block_bytes;
    }
}

void budget_set_scratch(struct core *core, struct lane *lane, uint64_t bytes) {
    if (bytes < lane->scratch_bytes && lane->state == LANE_IDLE) {
        struct action *action = core_emit(core, ACTION_TELL_LANE);
        action->lane = lane->number;
        action->message = (struct message){MESSAGE_TRIM, .bytes = bytes};
    }
    core->scratch_bytes += bytes - lane->scratch_bytes;
    if (lane->state == LANE_IDLE)
        core->idle_scratch_bytes += bytes - lane->scratch_bytes;
    lane->scratch_bytes = bytes;
}

static uint64_t counted_bytes(const struct core *core) {
    return core->block_bytes + core->warm_bytes + core->scratch_bytes + core->promised_bytes;
}

static uint64_t excess_bytes(const struct core *core) {
    return minus(counted_bytes(core), core->config.budget_bytes);
}

static void cool_arena(struct core *core, struct arena *arena) {
    while (excess_bytes(core) > 0 && arena->bytes[EXTENT_WARM] > 0) {
        uint64_t wanted = round_up(excess_bytes(core), ARENA_PAGE_BYTES);
        count_arena(core, arena, -1);
        struct block cooled = arena_cool(arena, wanted);
        count_arena(core, arena, 1);
        core_emit(core, ACTION_DISCARD_PAGES)->block = cooled;
    }
}

/* Gives idle memory back until the budget holds. The lane `spared` is about to use some of its. */
void budget_reclaim(struct core *core, struct lane *spared, uint64_t spared_bytes) {
    for (struct client *client = TAILQ_FIRST(&core->clients); client && excess_bytes(core) > 0;
         client = TAILQ_NEXT(client, link))
        cool_arena(core, &client->arena);
    for (struct lane *lane = TAILQ_FIRST(&core->idle); lane && excess_bytes(core) > 0;
         lane = TAILQ_NEXT(lane, link)) {
        uint64_t kept = minus(lane->scratch_bytes, excess_bytes(core));
        budget_set_scratch(core, lane, max_u64(kept, lane == spared ? spared_bytes : 0));
    }
    CHECK(excess_bytes(core) == 0);
    core->peak_bytes = max_u64(core->peak_bytes, counted_bytes(core));
}

void budget_drop_client(struct core *core, struct client *client) {
    for (int i = 0; i < client->arena.segment_count; i++) {
        core->segment_is_taken[client->arena.segments[i]] = false;
        core_emit(core, ACTION_DROP_SEGMENT)->block.segment = client->arena.segments[i];
    }
    if (client->wanted_segment.bytes > 0)
        core->segment_is_taken[client->wanted_segment.segment] = false;
    count_arena(core, &client->arena, -1);
    arena_free(&client->arena);
}
