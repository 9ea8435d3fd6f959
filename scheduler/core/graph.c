#include "scheduler/core/graph.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "scheduler/core/actions.h"
#include "scheduler/core/budget.h"
#include "scheduler/core/caches.h"

static struct queue *ready_queue(const struct job *job) {
    return job->worker  ? &job->worker->pinned
           : job->group ? &job->group->ready
                        : &job->client->ready;
}

void job_set_state(struct job *job, enum job_state state) {
    struct client *client = job->client;
    if (job->state == JOB_READY || job->state == JOB_STARVED)
        queue_remove(job->state == JOB_READY ? ready_queue(job) : &client->starved, job);
    client->running += (uint64_t)(state == JOB_RUNNING) - (job->state == JOB_RUNNING);
    uint64_t readied = (uint64_t)(state == JOB_READY) - (job->state == JOB_READY);
    client->ready_count += readied;
    if (job->worker)
        job->group->pinned_count += readied;
    job->state = state;
    if (state == JOB_READY || state == JOB_STARVED)
        queue_add(state == JOB_READY ? ready_queue(job) : &client->starved, job);
}

void job_keep_details(struct job *job, struct span details) {
    free((char *)job->details.data);
    job->details = (struct span){0};
    if (details.size > 0)
        job->details = (struct span){
            memcpy(must_have(malloc(details.size)), details.data, details.size), details.size};
}

void job_keep_text(struct job *job, const char *text, size_t bytes) {
    free(job->text);
    job->text = must_have(malloc(bytes + 1));
    if (bytes > 0)
        memcpy(job->text, text, bytes);
    job->text[bytes] = '\0';
    job->text_bytes = bytes;
}

/* Actions still point into a job that nothing refers to, so it is freed at the next step. */
static void drop_reference(struct core *core, struct job *job) {
    CHECK(job->references > 0);
    if (--job->references > 0) {
        cache_review(core, job);
        return;
    }
    /* The list doubles as the work list, so a long chain of kept jobs needs no recursion. */
    TAILQ_INSERT_TAIL(&core->garbage, job, link);
    for (; job; job = TAILQ_NEXT(job, link)) {
        budget_shrink_block(core, job, 0);
        for (uint32_t i = 0; i < job->kept_count; i++) {
            struct job *kept = job->edges[i].to;
            if (kept && --kept->references == 0)
                TAILQ_INSERT_TAIL(&core->garbage, kept, link);
            else if (kept)
                cache_review(core, kept);
        }
    }
}

void jobs_collect_garbage(struct core *core) {
    for (struct job *job = TAILQ_FIRST(&core->garbage), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        if (job->times != &job->only_time)
            free(job->times);
        free(job->text);
        free((char *)job->details.data);
        free(job->needy_step);
        free(job);
    }
    TAILQ_INIT(&core->garbage);
}

struct job *job_find_held(struct client *client, uint64_t id) {
    struct job *job = (struct job *)table_find(&client->jobs, id);
    return job && !job->is_released ? job : NULL;
}

void job_release(struct core *core, struct job *job) {
    job->is_released = true;
    if (!job->is_awaitable)
        table_remove(&job->client->jobs, &job->entry);
    cache_withdraw(core, job);
    drop_reference(core, job);
}

void job_forget(struct core *core, struct job *job) {
    job->is_awaitable = false;
    if (job->is_released)
        table_remove(&job->client->jobs, &job->entry);
    drop_reference(core, job);
}

static void make_ready(struct job *job) {
    job_set_state(job, job->is_planned ? JOB_STARVED : JOB_READY);
}

static void inherit_failure(struct job *job, const struct job *input) {
    corelane_error cause;
    /* A bare block or a stage is no job of the user's, so its failure is told as it is. */
    bool is_plain = input->is_inherited || input->task.size == 0 || input->is_stage;
    /* A reclaimed entry keeps its manifest, to which a DONE of the same step may still point. */
    const char *text =
        input->status == CORELANE_EMPTY ? "the cache had no room for it" : input->text;
    error_set(&cause, input->status, "%s%s", is_plain ? "" : "an input failed: ", text);
    job->status = input->status;
    job->cause_id = input->cause_id;
    job->is_inherited = input->is_inherited || !input->is_stage;
    job_keep_details(job, input->details);
    job_keep_text(job, cause.message, strlen(cause.message));
}

static void announce_end(struct core *core, struct job *job) {
    if (job->client->has_left)
        return;
    bool is_ok = job->status == CORELANE_OK;
    size_t part_count = (size_t)(job_part_time(job, job->parts_dealt) - job->times);
    struct done *done = &core_tell_client(core, job->client, MESSAGE_DONE)->done;
    *done = (struct done){
        .id = job->entry.id,
        .outcome = {job->status, is_ok ? NULL : job->text},
        .block = job->extent ? job->extent->block : (struct block){0},
        .manifest = is_ok ? (struct span){job->text, job->text_bytes} : job->details,
        .received_ns = job->received_ns,
        .attempts = job->attempts + (part_count > 0 && !job->is_blamed),
        .parts = job->times,
        .part_count = job->must_repeat ? 0 : part_count,
        .phase_parts = job->must_repeat ? 0 : job->phase_parts,
        .room_bytes = budget_room_at_rest(core, job->client),
        .cause_id = is_ok ? 0 : job->cause_id,
    };
    if (job->status == CORELANE_NO_MEMORY)
        done->needs = job->needs;
}

static void mark_ended(struct core *core, struct job *job) {
    CHECK(job->state != JOB_ENDED && job->parts_out == 0);
    if (job->status != CORELANE_OK)
        budget_shrink_block(core, job, 0);
    job_set_state(job, JOB_ENDED);
    TAILQ_INSERT_TAIL(&core->ending, job, link);
}

static uint32_t *pending_count(const struct edge *edge) {
    return edge->kind == EDGE_VALUE ? &edge->from->inputs_pending
                                    : &edge->from->predecessors_pending;
}

static void link_edge(struct edge *edge) {
    edge->is_linked = true;
    LIST_INSERT_HEAD(&edge->to->dependants, edge, link);
    ++*pending_count(edge);
}

static void unlink_edge(struct edge *edge) {
    if (!edge->is_linked)
        return;
    edge->is_linked = false;
    LIST_REMOVE(edge, link);
    --*pending_count(edge);
}

/* For a job that has failed without running. Later jobs count on a writer to wait for its
 * predecessors for them, so it does that even then. */
static void end_in_turn(struct core *core, struct job *job) {
    job->is_doomed = true;
    if (!job->is_writer || job->predecessors_pending == 0)
        mark_ended(core, job);
}

static void pass_on(struct core *core, const struct edge *edge) {
    struct job *job = edge->to, *dependant = edge->from;
    if (dependant->state == JOB_ENDED)
        return;
    if (job->status != CORELANE_OK && !dependant->is_doomed &&
        (edge->kind != EDGE_ORDER || job->client->has_left))
        inherit_failure(dependant, job);
    if (dependant->status != CORELANE_OK) {
        end_in_turn(core, dependant);
        return;
    }
    if (edge->kind == EDGE_VALUE && job->task.size > 0) {
        dependant->depth = (uint32_t)max_u64(dependant->depth, job->depth + 1);
        dependant->warm_lane = (int32_t)job->times[0].lane;
    }
    if (dependant->inputs_pending + dependant->predecessors_pending == 0)
        make_ready(dependant);
}

static void leave_group(struct core *core, struct job *job) {
    const struct lane *worker = job->worker;
    if (job->is_parked && (worker->state == LANE_IDLE || worker->state == LANE_BUSY))
        core_tell_lane(core, worker, MESSAGE_RELEASE)->id = job->entry.id;
    job->group->unfinished--;
    job->group = NULL;
    job->worker = NULL;
}

static void finish(struct core *core, struct job *job) {
    struct client *client = job->client;
    client->unfinished--;
    if (job->group)
        leave_group(core, job);
    client->finished += job->task.size > 0;
    if (core->ordered.job == job)
        core->ordered.job = NULL;
    uint64_t bytes = job->extent ? job->extent->block.bytes : 0;
    client->settled_bytes += bytes;
    core->settled_bytes += bytes;
    announce_end(core, job);
    for (struct edge *edge; (edge = LIST_FIRST(&job->dependants));) {
        unlink_edge(edge);
        pass_on(core, edge);
    }
    for (uint32_t i = 0; job->predecessors_pending > 0; i++)
        unlink_edge(&job->edges[job->edge_count + i]);
    for (uint32_t i = 0; i < job->edge_count; i++) {
        struct edge *edge = &job->edges[i];
        unlink_edge(edge);
        budget_count_reader(edge->to, -1);
        if (i >= job->kept_count || job->status != CORELANE_OK) {
            drop_reference(core, edge->to);
            edge->to = NULL;
        }
    }
    /* A reader that was submitted before the client heard of the failure must still find it. */
    if (job->status == CORELANE_OK || !job->is_writer)
        job_forget(core, job);
}

static void finish_all(struct core *core) {
    for (struct job *job; (job = TAILQ_FIRST(&core->ending));) {
        TAILQ_REMOVE(&core->ending, job, link);
        finish(core, job);
    }
}

void job_end(struct core *core, struct job *job) {
    mark_ended(core, job);
    finish_all(core);
}

bool job_doom(struct job *job, corelane_status status, const char *text) {
    if (job->state == JOB_ENDED || job->is_doomed)
        return false;
    job->status = status;
    job->is_doomed = true;
    job_keep_text(job, text, strlen(text));
    return true;
}

void job_fail(struct core *core, struct job *job, corelane_status status, const char *format, ...) {
    CHECK(job->state != JOB_RUNNING);
    char text[CORELANE_MESSAGE_BYTES];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    if (!job_doom(job, status, text))
        return;
    end_in_turn(core, job);
    finish_all(core);
}

void job_fail_for_memory(struct core *core, struct job *job, corelane_error *cause) {
    if (job->needy_step) {
        /* A long name loses its end, at a whole character, so that the figures stay. */
        const char *step = job->needy_step;
        size_t most = minus_u64(sizeof cause->message, strlen(cause->message) + sizeof "...: ");
        size_t length = strnlen(step, most);
        while (length > 0 && (step[length] & 0xc0) == 0x80)
            length--;
        error_prefix(cause, "%.*s%s", (int)length, step, step[length] ? "..." : "");
    }
    job_fail(core, job, CORELANE_NO_MEMORY, "%s", cause->message);
}

bool job_fail_if_hopeless(struct core *core, struct job *job) {
    uint64_t bytes = needs_least_bytes(&job->needs), limit = budget_limit(core, job->client);
    if (bytes <= limit)
        return false;
    corelane_error cause;
    error_set(&cause, CORELANE_NO_MEMORY, "the job needs %s of memory but the budget is %s",
              bytes_text(bytes).text, bytes_text(limit).text);
    job_fail_for_memory(core, job, &cause);
    return true;
}

static const char *check_submit(struct client *client, const struct submit *submit) {
    if (submit->id <= client->last_id)
        return "it used a job's number twice";
    if (client->unfinished >= 2 * (uint64_t)MAX_QUEUE_LIMIT)
        return "it has too many unfinished jobs";
    for (size_t i = 0; i < submit->dependency_count; i++)
        if (!job_find_held(client, submit->dependencies[i]))
            return "it named an input that it does not hold";
    for (size_t i = 0; i < submit->predecessor_count; i++)
        if (submit->predecessors[i] > client->last_id)
            return "it ordered a job after a later one";
    if (submit->group && submit->task.size == 0)
        return "it asked Python workers for a block";
    return NULL;
}

static struct job *job_create(struct client *client, const struct submit *submit,
                              struct group *group) {
    size_t edge_bytes =
        (submit->dependency_count + submit->predecessor_count) * sizeof(struct edge);
    struct job *job = must_have(malloc(sizeof *job + edge_bytes + submit->task.size));
    char *task = (char *)(job + 1) + edge_bytes;
    *job = (struct job){
        .entry.id = submit->id,
        .client = client,
        .references = 2,
        .priority = submit->priority,
        .edge_count = (uint32_t)submit->dependency_count,
        .kept_count = submit->kept_count,
        .is_writer = submit->is_writer,
        .is_awaitable = true,
        .cause_id = submit->id,
        .edges = (struct edge *)(job + 1),
        .warm_lane = -1,
        .task = {task, submit->task.size},
        .signature = submit->signature,
        .timeout_ms = submit->timeout_ms,
        .max_attempts = submit->max_attempts,
        .is_planned = submit->task.size == 0,
        .is_cache_entry = submit->is_cache_entry,
        .is_stage = submit->is_stage,
        .group = group,
        .needs.parts = 1,
        .asked.parts = 1,
        .times = &job->only_time,
    };
    if (job->is_planned)
        job->needs.block_bytes = round_up(submit->block_bytes, BLOCK_PAGE_BYTES);
    else
        memcpy(task, submit->task.data, submit->task.size);
    if (!job->group)
        return job;
    job->group->unfinished++;
    job->is_pinned = submit->pinned > 0 && submit->pinned <= job->group->size;
    job->worker = job->is_pinned ? &job->group->workers[submit->pinned - 1] : NULL;
    return job;
}

/* One that cannot be found has ended, and its outcome no longer matters. */
static void add_predecessors(struct job *job, const struct submit *submit) {
    for (size_t i = 0; i < submit->predecessor_count; i++) {
        struct job *earlier = (struct job *)table_find(&job->client->jobs, submit->predecessors[i]);
        enum edge_kind kind = i < submit->source_count ? EDGE_SOURCE : EDGE_ORDER;
        if (!earlier || !earlier->is_awaitable)
            continue;
        if (earlier->state != JOB_ENDED) {
            struct edge *edge = &job->edges[job->edge_count + job->predecessors_pending];
            *edge = (struct edge){kind, .from = job, .to = earlier};
            link_edge(edge);
        } else if (kind == EDGE_SOURCE && job->status == CORELANE_OK) {
            inherit_failure(job, earlier);
        }
    }
}

void job_submit(struct core *core, struct client *client, const struct submit *submit,
                struct group *group) {
    const char *fault = check_submit(client, submit);
    if (fault) {
        core_evict(core, client, fault);
        return;
    }
    struct job *job = job_create(client, submit, group);
    job->received_ns = core->now_ns;
    table_add(&client->jobs, &job->entry);
    client->last_id = submit->id;
    client->unfinished++;
    for (uint32_t i = 0; i < job->edge_count; i++) {
        struct job *input = (struct job *)table_find(&client->jobs, submit->dependencies[i]);
        struct edge *edge = &job->edges[i];
        *edge = (struct edge){EDGE_VALUE, .from = job, .to = input};
        input->references++;
        cache_review(core, input);
        budget_count_reader(input, 1);
        if (input->state != JOB_ENDED) {
            link_edge(edge);
        } else if (input->status != CORELANE_OK && job->status == CORELANE_OK) {
            inherit_failure(job, input);
        } else if (input->task.size > 0) {
            job->warm_lane = (int32_t)input->times[0].lane;
        }
    }
    add_predecessors(job, submit);
    if (job->status != CORELANE_OK) {
        end_in_turn(core, job);
        finish_all(core);
    } else if (submit->group && !job->group) {
        job_fail(core, job, CORELANE_CANCELLED, GROUP_CLOSED_TEXT);
    } else if (!job_fail_if_hopeless(core, job) &&
               job->inputs_pending + job->predecessors_pending == 0) {
        make_ready(job);
    }
}
