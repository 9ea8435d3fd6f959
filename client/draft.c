#include "client/draft.h"

#include <stdlib.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "client/receive.h"
#include "proto/view.h"

static corelane_status make_refs(struct job_draft *draft, size_t count, struct ref **refs,
                                 size_t *ref_count, corelane_error *err) {
    if (count > MAX_KEYS)
        return fail(err, CORELANE_INVALID,
                    "a job has at most %d inputs and as many destinations, not %zu", MAX_KEYS,
                    count);
    *ref_count = count;
    *refs = zone_alloc(draft->zone, count, sizeof **refs);
    return *refs ? CORELANE_OK : fail_memory(err);
}

corelane_status draft_make_inputs(struct job_draft *draft, size_t count, corelane_error *err) {
    return make_refs(draft, count, &draft->task.inputs, &draft->task.input_count, err);
}

corelane_status draft_make_destinations(struct job_draft *draft, size_t count,
                                        corelane_error *err) {
    return make_refs(draft, count, &draft->task.destinations, &draft->task.destination_count, err);
}

uint32_t draft_depend(struct job_draft *draft, corelane_job *job) {
    for (uint32_t i = 0; i < draft->dependency_count; i++)
        if (draft->dependencies[i] == job)
            return i;
    CHECK(draft->dependency_count < COUNT_OF(draft->dependencies));
    draft->dependencies[draft->dependency_count] = job;
    return draft->dependency_count++;
}

/* ---- Order ---- */

static size_t count_accesses(const struct job_draft *draft, const struct ref *refs, size_t count) {
    size_t total = 0;
    for (const struct ref *ref = refs; ref < refs + count; ref++) {
        total += ref->kind == REF_FILE ? ref->path_count : ref->kind != REF_INLINE;
        if (ref->kind == REF_OUTPUT || ref->kind == REF_SAMPLE) {
            const struct job_accesses *maker = draft->dependencies[ref->dependency]->accesses;
            total += maker && maker->is_writer ? maker->count : 0;
        }
    }
    return total;
}

/* An output that does not exist yet may come to lie anywhere in its job's block or destinations. */
static void add_pending_read(struct job_accesses *accesses, corelane_job *maker) {
    footprint_of_all(accesses_add(accesses, &maker->uses, false));
    for (uint32_t i = 0; maker->accesses && i < maker->accesses->count; i++) {
        const struct access *access = &maker->accesses->list[i];
        if (access->writes && access->resource && !access->file)
            *accesses_add(accesses, access->resource, false) = access->member.footprint;
    }
}

static corelane_status add_accesses(const struct job_draft *draft, corelane_job *job,
                                    const struct ref *refs, size_t count, bool writes,
                                    corelane_error *err) {
    for (const struct ref *ref = refs; ref < refs + count; ref++) {
        if (ref->kind == REF_SHARED)
            footprint_of_view(
                accesses_add(job->accesses, &draft->dependencies[ref->dependency]->uses, writes),
                &ref->view, (int64_t)ref->offset);
        else if (ref->kind == REF_OUTPUT || ref->kind == REF_SAMPLE)
            add_pending_read(job->accesses, draft->dependencies[ref->dependency]);
        for (size_t i = 0; ref->kind == REF_FILE && i < ref->path_count; i++)
            TRY(accesses_add_file(job->accesses, &job->pool->ledger, ref->paths[i], writes, err));
    }
    return CORELANE_OK;
}

static corelane_status find_predecessors(const struct job_draft *draft, corelane_job *job,
                                         struct submit *submit, corelane_error *err) {
    const struct task *task = &draft->task;
    size_t written_count = task->mode == TASK_RUN ? task->destination_count : 0;
    size_t count = count_accesses(draft, task->inputs, task->input_count) + written_count;
    if (count == 0)
        return CORELANE_OK;
    if (!(job->accesses = accesses_create(count)))
        return fail_memory(err);
    TRY(add_accesses(draft, job, task->inputs, task->input_count, false, err));
    TRY(add_accesses(draft, job, task->destinations, written_count, true, err));
    return ledger_find_predecessors(&job->pool->ledger, job->accesses, submit, err);
}

/* ---- Submitting ---- */

static uint64_t sign_refs(const struct job_draft *draft, const struct ref *refs, size_t count,
                          uint64_t signature) {
    for (const struct ref *ref = refs; ref < refs + count; ref++) {
        signature += (uint64_t)ref->kind << 8 | ref->view.dtype;
        if (ref->key && strcmp(ref->key, OBJECTS_KEY) == 0)
            continue; /* its size says nothing of the job */
        if (ref->kind == REF_OUTPUT || ref->kind == REF_SAMPLE)
            signature += draft->dependencies[ref->dependency]->signature;
        if (ref->change_count > 0)
            signature = XXH3_64bits_withSeed(ref->changes, ref->change_count * sizeof *ref->changes,
                                             signature);
        signature = XXH3_64bits_withSeed(
            ref->view.shape, (size_t)ref->view.ndim * sizeof *ref->view.shape, signature);
    }
    return signature;
}

/* Equal for jobs that are alike, from which the coordinator guesses their time and memory. */
static uint64_t sign(const struct job_draft *draft) {
    const struct task *task = &draft->task;
    uint64_t range = (uint64_t)task->first_step << 32 | task->end_step << 2 | task->mode;
    uint64_t signature = XXH3_64bits_withSeed(task->program.data, task->program.size, range);
    signature = sign_refs(draft, task->inputs, task->input_count, signature);
    return sign_refs(draft, task->destinations, task->destination_count, signature);
}

const char *draft_title(const struct job_draft *draft) {
    const struct task *task = &draft->task;
    bool has_path = task->input_count > 0 && task->inputs[0].kind == REF_FILE;
    return draft->title ?: has_path ? task->inputs[0].paths[0] : "pipeline";
}

static bool has_room(const corelane_pool *pool, const void *unused) {
    (void)unused;
    return pool->unfinished < pool->queue_limit;
}

static corelane_status wait_for_room(corelane_pool *pool, bool may_fail_busy, corelane_error *err) {
    corelane_status status =
        pool_wait(pool, &(struct wait_goal){has_room}, may_fail_busy ? 0 : -1, err);
    if (status == CORELANE_AGAIN)
        return fail(err, CORELANE_BUSY, "the queue is full, with %" PRIu32 " unfinished jobs",
                    pool->queue_limit);
    return status;
}

static corelane_status send_job(corelane_pool *pool, struct message *message, corelane_job *job,
                                bool may_linger, corelane_error *err) {
    job->entry.id = message->submit.id = ++pool->last_id;
    TRY(pool_send(pool, message, may_linger, err));
    table_add(&pool->jobs, &job->entry);
    pool->unfinished++;
    pool->references++;
    pool->listed_count += job->is_listed;
    for (uint32_t i = 0; i < job->kept_count; i++)
        job->kept[i]->references++;
    return CORELANE_OK;
}

static corelane_job *job_create(corelane_pool *pool, uint32_t kept_count) {
    corelane_job *job = malloc(sizeof *job + kept_count * sizeof(corelane_job *));
    if (job)
        *job = (corelane_job){
            .pool = pool, .references = 1, .stats.worker = -1, .kept_count = kept_count};
    return job;
}

static corelane_status send_draft(const struct job_draft *draft, corelane_pool *pool,
                                  corelane_job *job, corelane_error *err) {
    if (!draft->earlier) /* the stages of a job enter the queue together */
        TRY(wait_for_room(pool, draft->may_fail_busy, err));
    uint64_t ids[COUNT_OF(draft->dependencies)];
    for (uint32_t i = 0; i < draft->dependency_count; i++)
        ids[i] = draft->dependencies[i]->entry.id;
    for (uint32_t i = 0; i < job->kept_count; i++)
        job->kept[i] = draft->dependencies[i];
    job->context = draft->context;
    job->is_listed = draft->is_listed;
    job->keeps_warnings = draft->keeps_warnings;
    job->signature = sign(draft);
    job->title = pool->trace.is_open ? strdup(draft_title(draft)) : NULL;
    writer_clear(&pool->task);
    codec_write(&pool->task, task_fields, &draft->task);
    if (pool->task.failed)
        return fail_memory(err);
    struct message message = {MESSAGE_SUBMIT,
                              .submit = {.priority = draft->priority,
                                         .timeout_ms = draft->timeout_ms,
                                         .max_attempts = draft->max_attempts ?: pool->max_attempts,
                                         .signature = job->signature,
                                         .dependencies = ids,
                                         .dependency_count = draft->dependency_count,
                                         .kept_count = job->kept_count,
                                         .task = writer_span(&pool->task),
                                         .is_cache_entry = draft->is_cache_entry,
                                         .is_stage = draft->is_stage,
                                         .group = draft->group,
                                         .pinned = draft->pinned}};
    if (draft->is_ordered)
        TRY(find_predecessors(draft, job, &message.submit, err));
    TRY(send_job(pool, &message, job, !draft->is_urgent || draft->earlier, err));
    if (job->accesses)
        ledger_enter(&pool->ledger, job->accesses, job->entry.id);
    if (draft->earlier)
        job_take_stage(job, draft->earlier, !draft->is_urgent);
    return CORELANE_OK;
}

static corelane_status finish_submit(corelane_status status, corelane_pool *pool,
                                     corelane_job **job) {
    if (status != CORELANE_OK && *job) {
        ledger_drop(&pool->ledger, (*job)->accesses);
        free((*job)->title);
        free(*job);
        *job = NULL;
    }
    pool_unlock(pool);
    return status;
}

corelane_status draft_submit(const struct job_draft *draft, corelane_pool *pool, corelane_job **job,
                             corelane_error *err) {
    *job = NULL;
    TRY(pool_lock(pool, err));
    *job = job_create(pool, draft->destination_holder_count);
    return finish_submit(*job ? send_draft(draft, pool, *job, err) : fail_memory(err), pool, job);
}

corelane_status block_submit(corelane_pool *pool, uint64_t bytes, corelane_job **job,
                             corelane_error *err) {
    *job = NULL;
    TRY(pool_lock(pool, err));
    if (!(*job = job_create(pool, 0)))
        return finish_submit(fail_memory(err), pool, job);
    (*job)->is_block = true;
    struct message message = {MESSAGE_SUBMIT, .submit = {.max_attempts = 1, .block_bytes = bytes}};
    return finish_submit(send_job(pool, &message, *job, true, err), pool, job);
}
