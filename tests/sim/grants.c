/* Requests for memory in mid-job, and whether their answers are justified. */
#include "tests/sim/world.h"

static bool wants_larger_block(const struct order *order) {
    return order->result.needs.block_bytes > order->dispatch.block.bytes;
}

/* A worker leaves its block alone while it asks, so a grant may give those pages to anyone. */
void grants_ask(struct worker *worker, struct order *order) {
    bool is_owed = !worker->is_killed;
    worker->is_asking = true;
    if (wants_larger_block(order))
        pages_pin(order->dispatch.block, order->job, -1);
    bool was_making_segment = world.segment_client != NULL;
    struct memory_request request = {order->dispatch.token, order->result.needs};
    world_step(&(struct event){EVENT_ASK_MEMORY, .lane = worker->lane, .request = &request});
    if (!worker->is_asking || !is_owed)
        return;
    expect(wants_larger_block(order) && !was_making_segment &&
               world.segment_client == order->job->client,
           "job %" PRIu64 " waits for an answer, and not for a segment of its own", order->job->id);
    world.asker = worker;
    tally.segment_waits++;
}

void grants_check(void) {
    expect(!world.asker || world.asker->is_killed ||
               (world.segment_client && world.event->kind != EVENT_SEGMENT_MADE),
           "lane %u still waits for an answer", world.asker->lane);
}

static void stop_asking(struct worker *worker) {
    worker->is_asking = false;
    if (world.asker == worker)
        world.asker = NULL;
}

void grants_abandon(struct worker *worker, struct order *order) {
    stop_asking(worker);
    if (wants_larger_block(order))
        pages_pin(order->dispatch.block, order->job, 1);
}

/* The world does not know a job's depth in its graph, but one without inputs has the least. */
static bool surely_precedes(const struct sim_job *a, const struct sim_job *b) {
    return a->priority != b->priority ? a->priority > b->priority
                                      : b->input_count == 0 && a->id < b->id;
}

static void check_no_job_is_passed(const struct sim_job *job) {
    for (const struct sim_job *other = world.jobs; other; other = other->older) {
        bool waits = !other->has_ended && (other->is_bare || other->is_starved);
        expect(other->client != job->client || !waits || !surely_precedes(other, job),
               "job %" PRIu64 " got memory that job %" PRIu64 " waits for", job->id, other->id);
    }
}

void grants_hear(struct worker *worker, struct order *order, const struct grant *grant) {
    struct sim_job *job = order->job;
    struct dispatch *dispatch = &order->dispatch;
    const struct needs *wanted = &order->result.needs;
    require(grant->token == dispatch->token);
    if (!grant->is_granted) {
        job->refusals++;
        tally.refusals++;
        tally.split_refusals += dispatch->parts > 1;
        grants_abandon(worker, order);
        return;
    }
    stop_asking(worker);
    expect(dispatch->parts == 1 && !job->is_cancelled && !job->client->has_left,
           "job %" PRIu64 " got more memory although it is split or not wanted", job->id);
    uint64_t kept_bytes = worker->scratch_bytes;
    expect(grant->scratch_bytes ==
               (wanted->scratch_bytes > kept_bytes ? wanted->scratch_bytes : kept_bytes),
           "job %" PRIu64 " got %" PRIu64 " bytes of scratch", job->id, grant->scratch_bytes);
    if (wants_larger_block(order) || grant->scratch_bytes > kept_bytes)
        check_no_job_is_passed(job);
    if (wants_larger_block(order)) {
        require(grant->block.bytes == whole_pages(wanted->block_bytes));
        pages_grant(grant->block, job);
        pages_pin(grant->block, job, 1);
        tally.blocks_replaced += dispatch->block.bytes > 0;
    } else {
        expect(grant->block.segment == dispatch->block.segment &&
                   grant->block.offset == dispatch->block.offset &&
                   grant->block.bytes == dispatch->block.bytes,
               "job %" PRIu64 " lost a block that was large enough", job->id);
    }
    dispatch->block = grant->block;
    dispatch->scratch_bytes = grant->scratch_bytes;
    job->grants++;
    tally.grants++;
    tally.stacked_grants += worker->given > worker->finished + 1;
}
