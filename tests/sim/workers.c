/* Simulated workers. Like the real one, each answers in order, asks for what its allowance lacks,
 * before it starts or after a survey, and holds replies back while the next dispatch is quick. */
#include <stdlib.h>

#include "scheduler/core/alloc.h"
#include "tests/sim/world.h"

#define PLAN_NS (5 * NS_PER_US)
#define MAX_START_NS (20 * NS_PER_MS)
#define MAX_REAP_NS (50 * NS_PER_MS)

static struct order *order_at(struct worker *worker, uint64_t index) {
    return &worker->orders[index % MAX_ORDERS];
}

bool worker_seems_idle(const struct worker *worker) {
    return (worker->state == WORKER_UP || worker->state == WORKER_DEAD) && !worker->is_killed &&
           worker->heard == worker->given;
}

static uint32_t counts_as_idle(const struct worker *worker) {
    return !worker->group && worker_seems_idle(worker);
}

const struct sim_job *worker_running_job(struct worker *worker) {
    bool is_running = worker->state == WORKER_UP && worker->is_running;
    return is_running ? order_at(worker, worker->finished)->job : NULL;
}

static void set_scratch(struct worker *worker, uint64_t bytes) {
    world.scratch_bytes += bytes - worker->scratch_bytes;
    worker->scratch_bytes = bytes;
}

static void pin_order(const struct order *order, int change) {
    struct sim_job *job = order->job;
    job->orders_out += (uint32_t)change;
    pages_pin(order->dispatch.block, job, change);
    for (uint32_t i = 0; i < job->input_count; i++)
        pages_pin(job->inputs[i]->block, job->inputs[i], change);
}

static void repeat_reply(void *subject, uint64_t token) {
    const struct worker *worker = subject;
    tally.late_replies++;
    world_step(&(struct event){EVENT_RESULT, .lane = worker->lane,
                               .result = &(struct result){token, .needs.parts = 1}});
}

static void deliver(void *subject, uint64_t count) {
    struct worker *worker = subject;
    while (worker->heard < count) {
        struct order order = *order_at(worker, worker->heard++);
        pin_order(&order, -1);
        world.idle_count += counts_as_idle(worker);
        tally.late_replies += worker->is_killed;
        order.job->deaths += worker->is_killed;
        /* One that asks for phases may be denied them, and then waits for no memory. */
        order.job->is_starved = !worker->is_killed && order.dispatch.parts == 1 &&
                                !order.result.needs.has_phases &&
                                order.result.outcome.status == CORELANE_AGAIN;
        if (order.result.outcome.status == CORELANE_OK)
            order.result.manifest = (struct span){(const char *)&order.job, sizeof order.job};
        if (worker->group && order.result.outcome.status == CORELANE_AGAIN)
            python_keep_result(worker, order.job);
        worker->failed_starts = worker->is_killed ? worker->failed_starts : 0;
        world_step(&(struct event){EVENT_RESULT, .lane = worker->lane, .result = &order.result});
        if (!worker->group && world_chance(world.faults.stale_reply))
            world_after(world_delay_ns(2 * MAX_REAP_NS), repeat_reply, worker, order.result.token);
    }
}

static void report_death(struct worker *worker, struct event *death, bool had_orders) {
    worker->state = WORKER_REAPED;
    worker->life++;
    if (worker->group)
        python_note_death(worker, had_orders);
    death->kind = EVENT_LANE_DIED;
    death->lane = worker->lane;
    world_step(death);
    expect(worker->state != WORKER_REAPED, "lane %u got no new worker", worker->lane);
}

static void reap(void *subject, uint64_t life) {
    struct worker *worker = subject;
    if (life != worker->life)
        return;
    worker->state = WORKER_DEAD;
    deliver(worker, worker->sent);
    bool had_orders = worker->heard < worker->given || worker->is_killed_busy;
    world.idle_count -= counts_as_idle(worker);
    if (worker->is_asking)
        grants_abandon(worker, order_at(worker, worker->finished));
    struct event death = {.text = "died of signal 9"};
    if (worker->is_running)
        death.id = order_at(worker, worker->finished)->dispatch.token;
    for (; worker->heard < worker->given; worker->heard++) {
        order_at(worker, worker->heard)->job->deaths++;
        pin_order(order_at(worker, worker->heard), -1);
    }
    worker->sent = worker->finished = worker->given;
    worker->is_running = worker->is_killed = worker->is_killed_busy = false;
    set_scratch(worker, 0);
    report_death(worker, &death, had_orders);
}

void worker_crash(struct worker *worker) {
    worker->state = WORKER_DEAD;
    world_after(world_delay_ns(MAX_REAP_NS), reap, worker, worker->life);
}

static void crash_later(void *subject, uint64_t life) {
    struct worker *worker = subject;
    if (life == worker->life)
        worker_crash(worker);
}

void worker_kill(struct worker *worker) {
    bool is_unwanted = worker->group && worker->group->end;
    expect(!worker->is_killed && (worker->heard < worker->given || is_unwanted),
           "lane %u was killed with nothing in hand, or twice", worker->lane);
    tally.kills++;
    worker->is_killed = true;
    worker->is_killed_busy = worker->heard < worker->given;
    world_after(world_delay_ns(MAX_REAP_NS), reap, worker, worker->life);
}

static bool suffices(const struct dispatch *dispatch, const struct needs *needs) {
    return needs->block_bytes <= dispatch->block.bytes &&
           needs->scratch_bytes <= dispatch->scratch_bytes;
}

/* A job with surveys needs nothing before the first. */
static struct needs needs_so_far(const struct order *order) {
    const struct sim_job *job = order->job;
    uint32_t left = job->surveys - order->surveys_done;
    if (left > 0 && order->surveys_done == 0)
        return (struct needs){.parts = 1};
    return (struct needs){job->block_bytes >> left, job->scratch_bytes >> left, 1};
}

static struct result plan(const struct order *order) {
    struct sim_job *job = order->job;
    const struct dispatch *dispatch = &order->dispatch;
    struct result result = {dispatch->token, .start_ns = world.now_ns};
    uint32_t parts = job->parts < dispatch->max_parts ? job->parts : dispatch->max_parts;
    parts = job->phases > 1 && !dispatch->may_have_phases ? 1 : parts;
    result.needs = needs_so_far(order);
    result.needs.parts = parts ?: 1;
    result.needs.has_phases = job->phases > 1 && parts > 1;
    result.has_next_phase = dispatch->phase > 0 && dispatch->phase < job->phases;
    bool fits = parts <= 1 && suffices(dispatch, &result.needs);
    if (!fits && job->replans > 0)
        result.needs.block_bytes >>= job->replans--;
    if (!fits || job->fate == FATE_INSATIABLE)
        result.outcome = (struct outcome){CORELANE_AGAIN, job->step};
    else if (job->fate != FATE_SUCCEEDS && dispatch->part == dispatch->parts - 1 &&
             dispatch->phase % 2 == 0)
        result.outcome = (struct outcome){CORELANE_DATA, "the matrix is singular"};
    else
        result.used_block_bytes = job->block_bytes - job->spare_bytes;
    return result;
}

static happening finish_order, finish_survey;

/* Surveys cut a job's time into equal legs. */
static void run_leg(struct worker *worker, struct order *order) {
    const struct sim_job *job = order->job;
    uint32_t phases = order->dispatch.phase > 0 ? job->phases : 1;
    world_after(job->run_ns / order->dispatch.parts / phases / (job->surveys + 1),
                order->surveys_done < job->surveys ? finish_survey : finish_order, worker,
                worker->life);
}

static void deliver_request(void *subject, uint64_t life) {
    struct worker *worker = subject;
    if (life != worker->life)
        return;
    deliver(worker, worker->sent);
    grants_ask(worker, order_at(worker, worker->finished));
}

static void finish_survey(void *subject, uint64_t life) {
    struct worker *worker = subject;
    if (life != worker->life || worker->state != WORKER_UP)
        return;
    struct order *order = order_at(worker, worker->finished);
    order->surveys_done++;
    order->result.needs = needs_so_far(order);
    if (suffices(&order->dispatch, &order->result.needs)) {
        run_leg(worker, order);
        return;
    }
    worker->sent = worker->finished;
    world_after(world_delay_ns(MAX_LATENCY_NS), deliver_request, worker, life);
}

static void take_grant(struct worker *worker, const struct grant *grant) {
    expect(worker->is_asking, "lane %u got an answer that it did not ask for", worker->lane);
    struct order *order = order_at(worker, worker->finished);
    grants_hear(worker, order, grant);
    if (grant->is_granted) {
        set_scratch(worker, grant->scratch_bytes);
        order->result.needs = (struct needs){.parts = 1}; /* the core has to remember them */
        run_leg(worker, order);
    } else {
        order->result.outcome = (struct outcome){CORELANE_AGAIN, order->job->step};
        world_after(PLAN_NS, finish_order, worker, worker->life);
    }
}

static void start_order(struct worker *worker) {
    if (worker->state != WORKER_UP || worker->is_running)
        return;
    struct order *order = order_at(worker, worker->finished);
    bool has_more = worker->finished < worker->given;
    if (worker->sent < worker->finished && !(has_more && order->dispatch.is_quick)) {
        worker->sent = worker->finished;
        world_after(world_delay_ns(MAX_LATENCY_NS), deliver, worker, worker->sent);
    }
    if (!has_more)
        return;
    worker->is_running = true;
    order->result = plan(order);
    bool asks = order->result.outcome.status == CORELANE_AGAIN;
    tally.replans += asks;
    if (asks)
        world_after(PLAN_NS, finish_order, worker, worker->life);
    else
        run_leg(worker, order);
}

static void finish_order(void *subject, uint64_t life) {
    struct worker *worker = subject;
    if (life != worker->life || worker->state != WORKER_UP)
        return;
    struct order *order = order_at(worker, worker->finished);
    struct sim_job *job = order->job;
    if (order->result.outcome.status == CORELANE_DATA && job->fate == FATE_CRASHES) {
        worker_crash(worker);
        return;
    }
    if (order->result.outcome.status == CORELANE_OK) {
        pages_write(order->dispatch.block, job, order->dispatch.part, order->dispatch.parts);
        job->parts_written++;
    }
    order->result.end_ns = world.now_ns;
    uint64_t took_ns = world.now_ns - order->result.start_ns;
    order->result.waited_ns = (uint64_t)(job->waiting_share * (double)took_ns);
    order->result.cpu_ns = took_ns - order->result.waited_ns;
    worker->finished++;
    worker->is_running = false;
    start_order(worker);
}

static void check_inputs(const struct sim_job *job, const struct dispatch *dispatch) {
    require(dispatch->dependency_count == job->input_count);
    for (uint32_t i = 0; i < job->input_count; i++) {
        const struct sim_job *input = job->inputs[i];
        const struct dependency *given = &dispatch->dependencies[i];
        expect(input->has_ended && input->status == CORELANE_OK,
               "job %" PRIu64 " runs before its input %" PRIu64 " exists", job->id, input->id);
        expect(given->block.bytes == input->block.bytes &&
                   given->block.segment == input->block.segment &&
                   given->block.offset == input->block.offset &&
                   (input->is_bare || (given->manifest.size == sizeof input &&
                                       memcmp(given->manifest.data, &input, sizeof input) == 0)),
               "job %" PRIu64 " was given another's output as input %u", job->id, i);
    }
}

static void check_predecessors(const struct sim_job *job) {
    for (uint32_t i = 0; i < job->predecessor_count; i++) {
        const struct sim_job *earlier = job->predecessors[i];
        bool has_failed = earlier->cause_id != 0;
        expect(earlier->has_ended && !(has_failed && i < job->source_count),
               "job %" PRIu64 " runs although job %" PRIu64 " comes first", job->id, earlier->id);
        tally.failures_passed += has_failed;
    }
}

static void begin_attempt(struct worker *worker, struct sim_job *job,
                          const struct dispatch *dispatch) {
    expect(job->orders_out == 0, "job %" PRIu64 " is tried again while it may still run", job->id);
    pages_grant(dispatch->block, job);
    job->parts_dealt = job->parts_written = 0;
    job->attempt_parts = dispatch->parts;
    job->is_starved = false;
    job->room_bytes = dispatch->room_bytes;
    client_check_room(job->client, dispatch->room_bytes);
    job->lane = worker->host;
    job->dealt_ns = world.now_ns;
    tally.splits += dispatch->parts > 1;
    tally.phases_restarted += job->phase > 1;
    job->phase = dispatch->phase;
    job->attempt_block = dispatch->block;
}

static void begin_later_phase(struct sim_job *job, const struct dispatch *dispatch) {
    expect(job->orders_out == 0 && job->parts_written == job->attempt_parts &&
               dispatch->phase == job->phase + 1 && dispatch->phase <= job->phases,
           "phase %u of job %" PRIu64 " began out of turn", dispatch->phase, job->id);
    expect(dispatch->block.segment == job->attempt_block.segment &&
               dispatch->block.offset == job->attempt_block.offset &&
               dispatch->block.bytes == job->attempt_block.bytes,
           "job %" PRIu64 " lost its state between phases", job->id);
    job->parts_dealt = job->parts_written = 0;
    job->phase++;
    tally.later_phases++;
}

static void take_dispatch(struct worker *worker, const struct dispatch *dispatch) {
    struct sim_job *job;
    require(dispatch->task.size == sizeof job);
    memcpy(&job, dispatch->task.data, sizeof job);
    expect(!job->has_ended && !job->is_cancelled && !job->client->has_left,
           "job %" PRIu64 " runs although nobody wants it", job->id);
    expect(dispatch->token > world.last_token, "a token was used twice");
    world.last_token = dispatch->token;
    check_inputs(job, dispatch);
    check_predecessors(job);
    python_check_dispatch(worker, job, dispatch);
    if (!worker_seems_idle(worker)) {
        tally.stacked++;
        expect(dispatch->parts == 1 && job->timeout_ms == 0 && !job_has_free_worker(job),
               "job %" PRIu64 " was put behind another on lane %u", job->id, worker->lane);
        expect(order_at(worker, worker->given - 1)->dispatch.phase == 0,
               "job %" PRIu64 " was put behind a phase", job->id);
        expect(dispatch->scratch_bytes >= worker->scratch_bytes, "a busy lane's scratch was cut");
    }
    if (dispatch->part == 0 && dispatch->phase > 1)
        begin_later_phase(job, dispatch);
    else if (dispatch->part == 0)
        begin_attempt(worker, job, dispatch);
    expect(dispatch->part == job->parts_dealt++ && dispatch->parts == job->attempt_parts &&
               dispatch->phase == job->phase,
           "part %u of job %" PRIu64 " was dealt twice or out of turn", dispatch->part, job->id);
    expect(dispatch->room_bytes == job->room_bytes, "two parts were told of different room");
    job->dispatches++;
    set_scratch(worker, dispatch->scratch_bytes);

    world.idle_count -= counts_as_idle(worker);
    require(worker->given - worker->heard < MAX_ORDERS);
    if (!worker->orders)
        worker->orders = must_have(malloc(MAX_ORDERS * sizeof *worker->orders));
    struct order *order = order_at(worker, worker->given++);
    *order = (struct order){job, *dispatch};
    pin_order(order, 1);
    if (world_chance(world.faults.death))
        world_after(world_below(2 * job->run_ns + 1), crash_later, worker, worker->life);
    start_order(worker);
}

void worker_hear(struct worker *worker, const struct message *message) {
    expect((worker->state == WORKER_UP || worker->state == WORKER_DEAD) && !worker->is_killed,
           "lane %u was given work, but has no worker that can take it", worker->lane);
    if (message->type == MESSAGE_DISPATCH) {
        take_dispatch(worker, &message->dispatch);
        return;
    }
    if (message->type == MESSAGE_GRANT) {
        take_grant(worker, &message->grant);
        return;
    }
    if (message->type == MESSAGE_RELEASE) {
        python_withdraw(worker, message->id);
        return;
    }
    require(message->type == MESSAGE_TRIM);
    expect(worker_seems_idle(worker) && message->bytes < worker->scratch_bytes,
           "lane %u cannot give that scratch back", worker->lane);
    tally.trims++;
    set_scratch(worker, message->bytes);
}

static void finish_start(void *subject, uint64_t life) {
    struct worker *worker = subject;
    if (life != worker->life || worker->is_killed)
        return;
    worker->cannot_start = world_chance(world.faults.start_hopeless);
    if (worker->cannot_start || world_chance(world.faults.start_killed)) {
        report_death(
            worker,
            &(struct event){.cannot_start = worker->cannot_start, .text = "the plug-in is missing"},
            false);
        return;
    }
    worker->state = WORKER_UP;
    world.idle_count += counts_as_idle(worker);
    world_step(&(struct event){EVENT_LANE_READY, .lane = worker->lane});
}

void worker_spawn(struct worker *worker) {
    expect(worker->state == WORKER_REAPED, "lane %u's cores were given to a second worker",
           worker->lane);
    expect(!worker->cannot_start, "a worker that cannot start was tried again");
    worker->state = WORKER_STARTING;
    world_after(world_delay_ns(MAX_START_NS), finish_start, worker, worker->life);
}

void worker_retire(struct worker *worker) {
    expect(worker->state == WORKER_REAPED && (worker->cannot_start || world.faults.start_killed),
           "lane %u was retired for no reason", worker->lane);
    worker->state = WORKER_RETIRED;
    world.retired_count++;
    tally.retirements++;
}
