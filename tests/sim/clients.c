/* What simulated clients say, and whether what they hear is justified. */
#include <stdlib.h>

#include "scheduler/core/alloc.h"
#include "tests/sim/world.h"

struct sim_client *client_join(bool is_guest) {
    struct sim_client *client = must_alloc(1, sizeof *client);
    *client = (struct sim_client){world.clients, .is_guest = is_guest};
    while (world.numbered[client->number])
        client->number++;
    world.clients = world.numbered[client->number] = client;
    world_step(
        &(struct event){EVENT_CLIENT_JOINED, .client = client->number, .is_guest = is_guest});
    return client;
}

static void drop_hold(struct sim_job *job) {
    if (--job->holds > 0 || job->status != CORELANE_OK)
        return;
    pages_hold(job, false);
    for (uint32_t i = 0; i < job->kept_count; i++)
        drop_hold(job->inputs[i]);
}

/* Its unfinished jobs are void, but it still reads the results that it holds. */
void client_leave(struct sim_client *client) {
    for (struct sim_job *job = world.jobs; job; job = job->older)
        for (uint32_t i = 0; job->client == client && !job->has_ended && i < job->input_count; i++)
            drop_hold(job->inputs[i]);
    client->has_left = true;
    groups_note_leaving(client);
    if (world.segment_client == client)
        world.segment_client = NULL;
    world.numbered[client->number] = NULL;
    world_step(&(struct event){EVENT_CLIENT_LEFT, .client = client->number});
}

struct sim_job *client_submit(struct sim_client *client, struct sim_job spec) {
    struct sim_job *job = must_alloc(1, sizeof *job);
    *job = spec;
    job->client = client;
    job->id = ++client->last_id;
    job->holds = 2;
    job->max_attempts = spec.max_attempts ?: 3;
    job->older = world.jobs;
    world.jobs = job;
    client->unfinished++;
    world.has_waiting_jobs |= job->waiting_share > 0;
    uint64_t inputs[MAX_INPUTS];
    for (uint32_t i = 0; i < job->input_count; i++) {
        inputs[i] = job->inputs[i]->id;
        job->inputs[i]->holds++;
    }
    uint64_t predecessors[MAX_INPUTS];
    for (uint32_t i = 0; i < job->predecessor_count; i++) {
        predecessors[i] = job->predecessors[i]->id;
        tally.ordered_waits += !job->predecessors[i]->has_ended;
    }
    struct submit submit = {
        .predecessors = predecessors,
        .predecessor_count = job->predecessor_count,
        .source_count = job->source_count,
        .is_writer = job->is_writer,
        .id = job->id,
        .priority = job->priority,
        .timeout_ms = job->timeout_ms,
        .max_attempts = job->max_attempts,
        .signature = job->signature,
        .block_bytes = job->is_bare ? job->block_bytes : 0,
        .dependencies = inputs,
        .dependency_count = job->input_count,
        .kept_count = job->kept_count,
        .is_cache_entry = job->is_cache_entry,
        .is_stage = job->is_stage,
        .group = job->group ? job->group->id : 0,
        .pinned = job->pinned,
        .task = {(const char *)&job, job->is_bare ? 0 : sizeof job},
    };
    world_step(&(struct event){EVENT_SUBMIT, .client = client->number, .submit = &submit});
    return job;
}

void client_release(struct sim_job *job) {
    job->is_released = true;
    drop_hold(job);
    world_step(&(struct event){EVENT_RELEASE, .client = job->client->number, .id = job->id});
}

void client_forget(struct sim_job *job) {
    job->is_forgotten = true;
    world_step(&(struct event){EVENT_FORGET, .client = job->client->number, .id = job->id});
}

static struct sim_job *find_unfinished_stage(const struct sim_job *job) {
    for (uint32_t i = 0; i < job->input_count; i++)
        if (job->inputs[i]->is_stage && !job->inputs[i]->has_ended)
            return job->inputs[i];
    return NULL;
}

void client_cancel(struct sim_job *job) {
    struct event cancel = {EVENT_CANCEL, .client = job->client->number, .id = job->id};
    for (; job && !job->has_ended; job = find_unfinished_stage(job))
        job->is_cancelled = true;
    world_step(&cancel);
}

void client_answer_stall(struct sim_client *client, const struct sim_job *awaited_or_null) {
    struct stall stall = {client->stall_number, awaited_or_null ? awaited_or_null->id : 0,
                          client->has_work_ahead};
    client->stall_number = 0;
    world_step(&(struct event){EVENT_STUCK, .client = client->number, .stall = &stall});
}

/* What the client may hold beside other clients' bytes. */
static uint64_t share_beside(const struct sim_client *client, uint64_t other_bytes) {
    uint64_t left = world.config.budget_bytes - other_bytes;
    return client->is_guest ? left / 4 * 3 : left;
}

static uint64_t unsplit_bytes(const struct sim_job *job) {
    return whole_pages(job->block_bytes) + job->scratch_bytes;
}

static bool can_be_reclaimed(const struct sim_job *job) {
    return job->is_cache_entry && job->has_ended && !job->is_released && job->holds == 1 &&
           job->block.bytes > 0 && !job->client->has_left;
}

/* Beside what all clients hold, or beside what no cache could give back. Negative if it has more
 * than its share. */
static int64_t room_now(const struct sim_client *needy, bool counts_caches) {
    uint64_t own_bytes = 0, other_bytes = 0;
    for (const struct sim_client *client = world.clients; client; client = client->older)
        *(client == needy ? &own_bytes : &other_bytes) += client->has_left ? 0 : client->held_bytes;
    for (const struct sim_job *entry = world.jobs; entry && !counts_caches; entry = entry->older)
        if (can_be_reclaimed(entry))
            *(entry->client == needy ? &own_bytes : &other_bytes) -= entry->block.bytes;
    return (int64_t)share_beside(needy, other_bytes) - (int64_t)own_bytes;
}

static bool fits_now(const struct sim_job *job, bool counts_caches) {
    return (int64_t)unsplit_bytes(job) <= room_now(job->client, counts_caches);
}

static bool may_lack_memory(const struct sim_job *job) {
    const struct event *event = world.event;
    if (job->fate == FATE_INSATIABLE || unsplit_bytes(job) > share_beside(job->client, 0))
        return true;
    if (event->client != job->client->number)
        return false;
    return (event->kind == EVENT_SEGMENT_MADE && event->text) ||
           (event->kind == EVENT_STUCK && !event->stall->has_work_ahead && !fits_now(job, false));
}

/* What a client holds when it leaves counts until its last worker has stopped. */
static bool is_client_leaving(void) {
    for (size_t i = 0; i < MAX_WORLD_SEGMENTS; i++)
        if (world.segments[i].pages && world.segments[i].client->has_left)
            return true;
    return false;
}

void client_check_room(const struct sim_client *client, uint64_t room_bytes) {
    int64_t room = room_now(client, false);
    uint64_t most = room > 0 ? (uint64_t)room : 0;
    expect(room_bytes == most || (room_bytes < most && is_client_leaving()),
           "a job was told of %" PRIu64 " bytes of room, not %" PRIu64, room_bytes, most);
}

static bool has_reader(const struct sim_job *job) {
    for (const struct sim_job *reader = world.jobs; reader; reader = reader->older)
        for (uint32_t i = 0; !reader->has_ended && i < reader->input_count; i++)
            if (reader->inputs[i] == job)
                return true;
    return false;
}

static bool is_justified(const struct sim_job *job, corelane_status status, uint64_t cause_id) {
    for (uint32_t i = 0; i < job->input_count + job->source_count && status != CORELANE_OK; i++) {
        bool is_input = i < job->input_count;
        const struct sim_job *from =
            is_input ? job->inputs[i] : job->predecessors[i - job->input_count];
        if (from->status == status && (from->cause_id ?: from->id) == cause_id) {
            tally.failed_sources += !is_input;
            return job->dispatches == 0;
        }
    }
    if (cause_id != (status == CORELANE_OK ? 0 : job->id))
        return false;
    const struct sim_group *group = job->group;
    if (group && group->end &&
        (status == group->end || (group->is_closed && status == CORELANE_CANCELLED)))
        return true;
    /* A writer ends only in its turn, so it may have failed before it was cancelled. */
    if (job->is_cancelled && (status == CORELANE_CANCELLED || !job->is_writer || job->dispatches))
        return status == CORELANE_CANCELLED;
    switch (status) {
    case CORELANE_OK:
        return job->is_bare || (job->dispatches > 0 && job->parts_written == job->attempt_parts &&
                                (job->phase == 0 || job->phase == job->phases));
    case CORELANE_DATA:
        return job->fate == FATE_FAILS;
    case CORELANE_CRASHED:
        return job->deaths >= job->max_attempts &&
               (job->fate == FATE_CRASHES || world.faults.death > 0);
    case CORELANE_TIMEOUT:
        return job->deaths >= job->max_attempts && job->timeout_ms > 0 &&
               (job_longest_ns(job) >= job->timeout_ms * NS_PER_MS || job->fate == FATE_CRASHES ||
                world.faults.death > 0);
    case CORELANE_NO_MEMORY:
        return may_lack_memory(job);
    case CORELANE_EMPTY:
        return job->is_cache_entry && !has_reader(job) &&
               (!fits_now(job, true) || is_client_leaving());
    case CORELANE_SYSTEM:
        return world.retired_count == world.config.lane_count;
    default:
        return false;
    }
}

static void take_result(struct sim_job *job, const struct done *done) {
    expect(done->block.bytes == whole_pages(job->block_bytes - job->spare_bytes),
           "job %" PRIu64 " keeps %" PRIu64 " bytes", job->id, done->block.bytes);
    if (job->is_bare)
        pages_grant(done->block, job);
    else
        expect(done->part_count == (size_t)job->attempt_parts * (job->phase ?: 1) &&
                   done->manifest.size == sizeof job &&
                   memcmp(done->manifest.data, &job, sizeof job) == 0,
               "job %" PRIu64 " has another's manifest or parts", job->id);
    job->block = done->block;
    pages_hold(job, true);
}

static struct sim_job *find_job(const struct sim_client *client, uint64_t id) {
    struct sim_job *job = world.jobs;
    while (job && (job->client != client || job->id != id))
        job = job->older;
    return job;
}

static void hear_done(struct sim_client *client, const struct done *done) {
    struct sim_job *job = find_job(client, done->id);
    expect(job && !job->has_ended, "job %" PRIu64 " ended twice, or never began", done->id);
    expect(job->orders_out == 0, "job %" PRIu64 " ended while a worker may still run it", job->id);
    corelane_status status = done->outcome.status;
    expect(is_justified(job, status, done->cause_id),
           "job %" PRIu64 " should not have ended with status %d (%s)", job->id, status,
           done->outcome.message ?: "ok");
    expect(done->attempts <= job->max_attempts, "job %" PRIu64 " had too many attempts", job->id);
    python_check_end(job);
    for (uint32_t i = 0; i < job->predecessor_count && job->is_writer; i++) {
        const struct sim_job *earlier = job->predecessors[i];
        expect(earlier->has_ended, "writer %" PRIu64 " ended before job %" PRIu64, job->id,
               earlier->id);
        tally.delayed_ends += job->is_cancelled && earlier->ended_ns == world.now_ns;
    }
    job->cause_id = done->cause_id;
    tally.phases_ended_early += job->phase > 0 && job->phase < job->phases;
    job->has_ended = true;
    job->ended_ns = world.now_ns;
    job->status = status;
    client->unfinished--;
    tally.ends[status]++;
    if (status == CORELANE_OK)
        take_result(job, done);
    else
        job->message = must_have(strdup(done->outcome.message));
    bool gives_figures = status == CORELANE_NO_MEMORY && job->dispatches > 0 &&
                         strstr(job->message, "the job needs");
    expect(!gives_figures || !job->step ||
               strncmp(job->message, job->step, strnlen(job->step, 100)) == 0,
           "job %" PRIu64 " was refused without its step: %s", job->id, job->message);
    for (uint32_t i = status == CORELANE_OK ? job->kept_count : 0; i < job->input_count; i++)
        drop_hold(job->inputs[i]);
    drop_hold(job);
}

static void hear_reclaimed(struct sim_client *client, uint64_t id) {
    struct sim_job *job = find_job(client, id);
    expect(job && can_be_reclaimed(job), "job %" PRIu64 " was reclaimed while it is needed", id);
    bool is_needed = is_client_leaving();
    for (const struct sim_job *other = world.jobs; other && !is_needed; other = other->older)
        is_needed = !other->has_ended && !other->client->has_left && !fits_now(other, true);
    expect(is_needed, "job %" PRIu64 " was reclaimed although every job fits", id);
    tally.reclaims++;
    pages_hold(job, false);
    job->block = (struct block){0};
    job->status = CORELANE_EMPTY;
    job->is_reclaimed = true;
}

static void pass_news(void *subject, uint64_t unused) {
    (void)unused;
    struct sim_client *client = subject;
    if (!client->has_left)
        client->on_news(client);
}

void client_hear(struct sim_client *client, const struct message *message) {
    if (message->type == MESSAGE_DONE) {
        hear_done(client, &message->done);
    } else if (message->type == MESSAGE_RECLAIMED) {
        hear_reclaimed(client, message->id);
    } else {
        require(message->type == MESSAGE_STALLED);
        client->wanted_bytes = message->stall.wanted_bytes;
        tally.requests_to_give_up += client->wanted_bytes > 0;
        expect(client->wanted_bytes == 0 || world.event->stall->has_work_ahead,
               "client %u was asked to give up work that it did not offer", client->number);
        client->stall_number = message->stall.number;
        client->stalls++;
        tally.stalls++;
    }
    if (client->on_news)
        world_after(world_delay_ns(MAX_LATENCY_NS), pass_news, client, 0);
}
