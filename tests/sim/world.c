/* The clock, and the loop that stands in for the coordinator's libuv layer. */
#include "tests/sim/world.h"

#include <stdio.h>
#include <stdlib.h>

#include "scheduler/core/alloc.h"

/* Far more than any test needs: a world that gets here is going round in circles. */
#define MAX_STEPS 500000

struct world world;
struct tally tally;

struct appointment {
    uint64_t at_ns, number;
    happening *happen;
    void *subject;
    uint64_t tag;
};

bool world_chance(double chance) {
    return chance > 0 && random_between(&world.random, 0, 1) < chance;
}

uint64_t world_below(uint64_t count) {
    return (uint64_t)random_below(&world.random, (int64_t)count);
}

uint64_t world_delay_ns(uint64_t most_ns) {
    return world.faults.has_delays ? world_below(most_ns >> world_below(10)) : 0;
}

static bool is_earlier(const struct appointment *a, const struct appointment *b) {
    return a->at_ns != b->at_ns ? a->at_ns < b->at_ns : a->number < b->number;
}

void world_after(uint64_t delay_ns, happening *happen, void *subject, uint64_t tag) {
    struct appointment made = {world.now_ns + delay_ns, world.appointments_made++, happen, subject,
                               tag};
    world.agenda = must_grow(world.agenda, world.agenda_count, &world.agenda_capacity, sizeof made);
    size_t at = world.agenda_count++;
    for (; at > 0 && is_earlier(&made, &world.agenda[(at - 1) / 2]); at = (at - 1) / 2)
        world.agenda[at] = world.agenda[(at - 1) / 2];
    world.agenda[at] = made;
}

static struct appointment take_appointment(void) {
    struct appointment *heap = world.agenda, first = heap[0], last = heap[--world.agenda_count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < world.agenda_count; at = child) {
        child += child + 1 < world.agenda_count && is_earlier(&heap[child + 1], &heap[child]);
        if (!is_earlier(&heap[child], &last))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return first;
}

static void trace_event(const struct event *event) {
    static const char *const names[] = {
        "tick",   "joined",     "left",         "submit",     "release",    "cancel",
        "forget", "stuck",      "segment made", "ready",      "ask memory", "result",
        "died",   "open group", "close group",  "group lost", "probed"};
    uint64_t id = event->submit    ? event->submit->id
                  : event->result  ? event->result->token
                  : event->request ? event->request->token
                  : event->stall   ? event->stall->id
                                   : event->id;
    printf("%.6f s  %s: client %u, lane %u, id or token %" PRIu64 ", status %d\n",
           (double)world.now_ns / NS_PER_S, names[event->kind], event->client, event->lane, id,
           event->result ? (int)event->result->outcome.status : 0);
}

static void trace_action(const struct action *action) {
    static const char *const names[] = {"tell client", "tell lane", "evict",        "spawn",
                                        "retire",      "kill",      "make segment", "drop segment",
                                        "discard",     "unmap",     "fork",         "probe"};
    const struct message *message = &action->message;
    struct block block = action->block;
    printf("    %s: client %u, lane %u", names[action->kind], action->client, action->lane);
    if (message->type == MESSAGE_DONE) {
        block = message->done.block;
        printf(", job %" PRIu64 " is done (%s)", message->done.id,
               message->done.outcome.message ?: "ok");
    } else if (message->type == MESSAGE_DISPATCH) {
        const struct dispatch *dispatch = &message->dispatch;
        const struct sim_job *job;
        memcpy(&job, dispatch->task.data, sizeof job);
        block = dispatch->block;
        printf(", token %" PRIu64 " is job %" PRIu64 " of client %u, part %u of %u",
               dispatch->token, job->id, job->client->number, dispatch->part, dispatch->parts);
    } else if (message->type == MESSAGE_GRANT) {
        block = message->grant.block;
        printf(", %s", message->grant.is_granted ? "granted" : "refused");
    } else if (message->type == MESSAGE_RECLAIMED) {
        printf(", job %" PRIu64 " is reclaimed", message->id);
    } else if (message->type == MESSAGE_RELEASE) {
        printf(", job %" PRIu64 " is withdrawn", message->id);
    } else if (message->type != MESSAGE_NONE) {
        printf(", %s", message->type == MESSAGE_TRIM ? "trim" : "stalled");
    }
    if (block.bytes > 0)
        printf(", %" PRIu64 " pages from %" PRIu64 " of segment %u", block.bytes / PAGE_BYTES,
               block.offset / PAGE_BYTES, block.segment);
    putchar('\n');
}

static void carry_out(const struct action *action) {
    uint32_t lane_count = world.config.lane_count;
    require(action->lane < lane_count + MAX_PYTHON_WORKERS && action->client < CORE_MAX_CLIENTS);
    struct worker *worker = action->lane < lane_count
                                ? &world.workers[action->lane]
                                : world.python_workers[action->lane - lane_count];
    expect(worker || action->kind == ACTION_FORK, "Python worker %u is gone", action->lane);
    struct sim_client *client = world.numbered[action->client];
    switch (action->kind) {
    case ACTION_TELL_CLIENT:
        expect(client, "a message for a client that has left");
        client_hear(client, &action->message);
        break;
    case ACTION_TELL_LANE:
        worker_hear(worker, &action->message);
        break;
    case ACTION_EVICT_CLIENT:
        fail_test("a well-behaved client was evicted: %s", action->message.text);
    case ACTION_SPAWN:
        worker_spawn(worker);
        break;
    case ACTION_RETIRE:
        worker_retire(worker);
        break;
    case ACTION_KILL:
        worker_kill(worker);
        break;
    case ACTION_MAKE_SEGMENT:
        expect(client, "a segment for a client that has left");
        pages_make_segment(client, action->block);
        break;
    case ACTION_DROP_SEGMENT:
        pages_drop_segment(action->block.segment);
        break;
    case ACTION_DISCARD_PAGES:
        pages_discard(action->block);
        break;
    case ACTION_UNMAP:
        pages_unmap(action->block);
        break;
    case ACTION_FORK:
        python_fork(action);
        break;
    case ACTION_PROBE:
        python_probe(worker);
        break;
    }
}

static void check_books(void) {
    expect(world.touched_bytes + world.scratch_bytes <= world.config.budget_bytes,
           "%" PRIu64 " bytes of pages and %" PRIu64 " of scratch are over the budget of %" PRIu64,
           world.touched_bytes, world.scratch_bytes, world.config.budget_bytes);
    struct memory_status memory = core_memory_status(world.core);
    expect(memory.block_bytes + memory.idle_bytes == world.touched_bytes &&
               memory.scratch_bytes >= world.scratch_bytes &&
               memory.mapped_bytes == world.mapped_bytes,
           "the core's count of memory is wrong");
    for (const struct sim_client *client = world.clients; client; client = client->older) {
        if (client->has_left)
            continue;
        struct client_status status = core_client_status(world.core, client->number);
        expect(status.unfinished == client->unfinished, "a job ended without a DONE");
        expect(status.running > 0 || status.block_bytes == client->held_bytes,
               "client %u has %" PRIu64 " bytes of blocks but needs %" PRIu64, client->number,
               status.block_bytes, client->held_bytes);
        expect(status.ready == 0 || world.idle_count == 0 || world.segment_client || world.groups,
               "a lane is idle while client %u has a job that is ready", client->number);
    }
    if (world.groups)
        groups_check_nothing_idles();
}

void world_step(const struct event *event) {
    expect(++world.steps < MAX_STEPS, "no end after %d events", MAX_STEPS);
    tally.events++;
    if (world.is_traced)
        trace_event(event);
    world.event = event;
    core_step(world.core, event, world.now_ns, &world.actions);
    for (size_t i = 0; i < world.actions.count; i++) {
        if (world.is_traced)
            trace_action(&world.actions.items[i]);
        carry_out(&world.actions.items[i]);
    }
    grants_check();
    world.event = NULL;
    check_books();
}

static void run_until(uint64_t end_ns) {
    for (;;) {
        uint64_t tick_ns = core_deadline_ns(world.core);
        uint64_t next_ns = world.agenda_count > 0 ? world.agenda[0].at_ns : CORE_NEVER;
        if (tick_ns >= end_ns && next_ns >= end_ns)
            return;
        if (tick_ns < next_ns) {
            world.now_ns = tick_ns > world.now_ns ? tick_ns : world.now_ns;
            world_step(&(struct event){EVENT_TICK});
        } else {
            struct appointment next = take_appointment();
            world.now_ns = next.at_ns;
            next.happen(next.subject, next.tag);
        }
    }
}

void world_run_for(uint64_t duration_ns) {
    uint64_t end_ns = world.now_ns + duration_ns;
    run_until(end_ns);
    world.now_ns = end_ns;
}

void world_run(void) {
    run_until(CORE_NEVER);
}

void world_open(const struct core_config *config, const struct faults *faults, uint64_t seed) {
    world = (struct world){core_create(config), *config, *faults, seed, .now_ns = NS_PER_S};
    world.workers = must_alloc(config->lane_count, sizeof *world.workers);
    for (uint32_t lane = 0; lane < config->lane_count; lane++) {
        world.workers[lane] = (struct worker){lane, WORKER_REAPED, .host = lane};
        worker_spawn(&world.workers[lane]);
    }
}

void world_close(void) {
    for (struct sim_client *client = world.clients; client; client = client->older)
        if (!client->has_left)
            client_leave(client);
    world_run();
    expect(world.idle_count + world.retired_count == world.config.lane_count,
           "a lane was lost: it is neither idle nor retired");
    for (size_t i = 0; i < MAX_WORLD_SEGMENTS; i++)
        expect(!world.segments[i].pages, "segment %zu outlives its client", i);
    expect(core_memory_status(world.core).scratch_bytes == world.scratch_bytes,
           "scratch is still promised");
    core_destroy(world.core);
    groups_free();
    for (struct sim_job *job; (job = world.jobs); free(job)) {
        world.jobs = job->older;
        free(job->message);
    }
    for (struct sim_client *client; (client = world.clients); free(client)) {
        world.clients = client->older;
        free(client->context);
    }
    for (uint32_t lane = 0; lane < world.config.lane_count; lane++)
        free(world.workers[lane].orders);
    free(world.workers);
    free(world.agenda);
    free(world.actions.items);
}
