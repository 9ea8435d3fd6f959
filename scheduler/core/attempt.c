/* One try at a job. It is over when none of its parts is on a lane; then the job ends, or gives its
 * memory back and is queued again. */
#include <stdlib.h>

#include "proto/view.h"
#include "scheduler/core/state.h"

/* A job whose needs depend on its data may have to ask more than once, but each time for more. */
#define MAX_REPLANS 64
#define MAX_NEED_BYTES ((uint64_t)1 << 52)

void attempt_stop_dealing(struct core *core, struct job *job) {
    if (job->parts_dealt == job->needs.parts)
        return;
    core->promised_bytes -= (job->needs.parts - job->parts_dealt) * job->needs.scratch_bytes;
    job->needs.parts = job->parts_dealt;
    TAILQ_REMOVE(&job->client->dealing, job, link);
}

void attempt_raise_needs(const struct core *core, struct needs *asked, const struct needs *needs) {
    uint64_t block_bytes = round_up(min_u64(needs->block_bytes, MAX_NEED_BYTES), BLOCK_PAGE_BYTES);
    asked->block_bytes = max_u64(asked->block_bytes, block_bytes);
    asked->scratch_bytes =
        max_u64(asked->scratch_bytes, min_u64(needs->scratch_bytes, MAX_NEED_BYTES));
    asked->parts = (uint32_t)max_u64(asked->parts, min_u64(needs->parts, core->config.lane_count));
}

static void note_needs(const struct core *core, struct job *job, const struct result *result) {
    uint64_t before = needs_least_bytes(&job->asked);
    struct needs only_block = {result->needs.block_bytes, 0, 1};
    attempt_raise_needs(core, &job->asked, job->group ? &only_block : &result->needs);
    bool is_raised = needs_least_bytes(&job->asked) > before;
    if (result->outcome.status != CORELANE_AGAIN || (job->needy_step && !is_raised))
        return;
    const char *step = result->outcome.message;
    free(job->needy_step);
    job->needy_step = step && step[0] ? must_have(strndup(step, CORELANE_MESSAGE_BYTES)) : NULL;
}

/* Of several failed parts the first one speaks, so the message does not depend on timing. */
static void note_failure(struct job *job, uint32_t part, corelane_status status, const char *text) {
    if (job->is_doomed || (job->status != CORELANE_OK && job->failed_part <= part))
        return;
    job->status = status;
    job->failed_part = part;
    job_keep_text(job, text, strlen(text));
}

void attempt_part_answered(struct core *core, struct job *job, uint32_t part,
                           const struct result *result) {
    job->times[part].start_ns = result->start_ns;
    job->times[part].end_ns = result->end_ns;
    job->load = load_of_result(result);
    note_needs(core, job, result);
    if (result->outcome.status == CORELANE_OK) {
        job->used_block_bytes = max_u64(job->used_block_bytes, result->used_block_bytes);
        if (part == 0 && job->status == CORELANE_OK)
            job_keep_text(job, result->manifest.data, result->manifest.size);
        return;
    }
    attempt_stop_dealing(core, job);
    if (result->outcome.status != CORELANE_AGAIN) {
        note_failure(job, part, result->outcome.status, result->outcome.message);
        if (job->group && !job->is_doomed && result->manifest.size <= MAX_DETAILS_BYTES)
            job_keep_details(job, result->manifest);
        return;
    }
    job->is_parked = job->group != NULL;
    if (!job->must_repeat && ++job->replans > MAX_REPLANS)
        note_failure(job, part, CORELANE_NO_MEMORY, "the job keeps asking for more memory");
    job->must_repeat = job->is_planned = true;
}

/* `blame` is CORELANE_OK for a job that was only waiting behind the guilty one. */
void attempt_part_lost(struct core *core, struct job *job, corelane_status blame,
                       const struct event *death) {
    attempt_stop_dealing(core, job);
    job->must_repeat = true;
    if (blame == CORELANE_OK || job->is_blamed)
        return;
    job->is_blamed = true;
    if (++job->attempts < job->max_attempts)
        return;
    corelane_error cause;
    if (blame == CORELANE_TIMEOUT)
        error_set(&cause, blame, "it ran past its limit of %" PRIu32 " ms (attempts: %" PRIu32 ")",
                  job->timeout_ms, job->attempts);
    else
        error_set(&cause, blame, "its worker %s (attempts: %" PRIu32 ")", death->text,
                  job->attempts);
    if (death->doing)
        error_prefix(&cause, "%s", death->doing);
    note_failure(job, UINT32_MAX, blame, cause.message);
}

static void remember(struct core *core, const struct job *job) {
    struct history *history = &core->history[job->signature % HISTORY_SIZE];
    uint64_t run_ns = max_u64(job->times[0].end_ns - job->times[0].start_ns, 1);
    struct needs needs = job->asked;
    needs.parts = job->needs.parts;
    uint32_t load = job->load;
    if (history->signature == job->signature) {
        /* Files differ in size. Too large a guess costs little, so it falls only slowly. */
        uint64_t decayed = history->needs.block_bytes / 8 * 7;
        needs.block_bytes = max_u64(needs.block_bytes, decayed - decayed % BLOCK_PAGE_BYTES);
        run_ns = (history->run_ns * 3 + run_ns + 3) / 4;
        load = ((history->load ?: load) + load + 1) / 2;
    }
    *history = (struct history){job->signature, run_ns, needs, load};
}

void attempt_settle(struct core *core, struct job *job) {
    if (job->parts_out > 0 || job->parts_dealt < job->needs.parts)
        return;
    if (job->status != CORELANE_OK) {
        job_end(core, job);
    } else if (job->must_repeat) {
        budget_shrink_block(core, job, 0);
        job->needs = job->is_planned ? job->asked : (struct needs){.parts = 1};
        job->parts_dealt = 0;
        job->must_repeat = job->is_blamed = false;
        if (!job->is_pinned && !job->is_parked)
            job->worker = NULL;
        job_set_state(job, job->is_planned ? JOB_STARVED : JOB_READY);
        budget_refuse_if_hopeless(core, job);
    } else {
        remember(core, job);
        budget_shrink_block(core, job, job->used_block_bytes);
        job_end(core, job);
    }
}
