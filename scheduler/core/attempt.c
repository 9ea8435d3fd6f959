#include "scheduler/core/attempt.h"

#include <stdlib.h>

#include "scheduler/core/budget.h"
#include "scheduler/core/graph.h"
#include "scheduler/core/load.h"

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
    asked->has_phases |= needs->has_phases && asked->parts > 1;
}

/* Without phases, a job may do with far less memory. */
void attempt_deny_phases(struct job *job) {
    job->is_denied_phases = true;
    job->is_planned = false;
    job_set_state(job, JOB_READY);
    job->needs = job->asked = (struct needs){.parts = 1};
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
    job_part_time(job, part)->start_ns = result->start_ns;
    job_part_time(job, part)->end_ns = result->end_ns;
    job->load = load_of_result(result);
    note_needs(core, job, result);
    if (result->outcome.status == CORELANE_OK && result->has_next_phase) {
        /* Its lane is idle now, so the promise takes no more room than the part did. */
        job->parts_continuing++;
        core->promised_bytes += job->phase ? job->needs.scratch_bytes : 0;
        budget_reclaim(core, NULL, 0);
        return;
    }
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

/* The job keeps its block, and each part has had its scratch promised again. */
static void begin_next_phase(struct job *job) {
    uint64_t longest_ns = 0;
    for (uint32_t part = 0; part < job->phase_parts; part++) {
        const struct part_time *time = job_part_time(job, part);
        longest_ns = max_u64(longest_ns, time->end_ns - time->start_ns);
    }
    job->spent_ns += longest_ns;
    job->phase++;
    job->parts_dealt = job->parts_continuing = 0;
    job->times = must_have(realloc(job->times, sizeof *job->times * job->phase * job->phase_parts));
    TAILQ_INSERT_HEAD(&job->client->dealing, job, link);
}

/* Returns whether the attempt goes on. */
static bool settle_phase(struct core *core, struct job *job) {
    if (job->parts_continuing == 0)
        return false;
    if (job->status == CORELANE_OK && !job->must_repeat) {
        if (job->parts_continuing == job->phase_parts && job->phase < MAX_PHASES) {
            begin_next_phase(job);
            return true;
        }
        note_failure(job, 0, CORELANE_INVALID, "the job's parts disagree about its phases");
    }
    core->promised_bytes -= job->phase ? job->parts_continuing * job->needs.scratch_bytes : 0;
    job->parts_continuing = 0;
    return false;
}

void attempt_settle(struct core *core, struct job *job) {
    if (job->parts_out > 0 || job->parts_dealt < job->needs.parts || settle_phase(core, job))
        return;
    if (job->status != CORELANE_OK) {
        job_end(core, job);
    } else if (job->must_repeat) {
        budget_shrink_block(core, job, 0);
        job->needs = job->is_planned ? job->asked : (struct needs){.parts = 1};
        job->parts_dealt = job->phase = job->phase_parts = job->spent_ns = 0;
        job->must_repeat = job->is_blamed = false;
        if (!job->is_pinned && !job->is_parked)
            job->worker = NULL;
        job_set_state(job, job->is_planned ? JOB_STARVED : JOB_READY);
        if (job->needs.has_phases && needs_bytes(&job->needs) > budget_limit(core, job->client))
            attempt_deny_phases(job);
        job_fail_if_hopeless(core, job);
    } else {
        if (!job->phase) /* whether phases pay depends on what else there is to do */
            remember(core, job);
        budget_shrink_block(core, job, job->used_block_bytes);
        job_end(core, job);
    }
}
