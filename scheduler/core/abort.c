#include "scheduler/core/abort.h"

#include "scheduler/core/attempt.h"
#include "scheduler/core/graph.h"
#include "scheduler/core/lane.h"

void job_abort(struct core *core, struct job *job, corelane_status status, const char *text) {
    if (job->state != JOB_RUNNING) {
        job_fail(core, job, status, "%s", text);
    } else if (job_doom(job, status, text)) {
        /* Its memory and its inputs' must not be reused while a worker may still touch them. */
        attempt_stop_dealing(core, job);
        lanes_recall(core, job);
        attempt_settle(core, job);
    }
}

static struct job *find_unfinished_stage(const struct job *job) {
    for (uint32_t i = 0; i < job->edge_count; i++)
        if (job->edges[i].is_linked && job->edges[i].to->is_stage)
            return job->edges[i].to;
    return NULL;
}

void job_cancel(struct core *core, struct job *job) {
    for (struct job *stage; job; job = stage) {
        stage = find_unfinished_stage(job);
        job_abort(core, job, CORELANE_CANCELLED, "the job was cancelled");
    }
}
