/* Runs a job in phases, so that several workers can share one that has a survey or a whole step.
 *
 * Each phase is one sweep, which the parts divide: keeping a value, a survey, one phase of a whole
 * step, and at last the outputs. What a phase leaves for later ones is its *state*, which lies at
 * the end of the job's block. A worker remembers nothing. For each dispatch it plans the job from
 * the start, and takes the earlier phases' results from the state. */
#pragma once

#include "worker/allowance.h"
#include "worker/outputs.h"

/* Plans the whole job without data, and changes nothing of `scope`. Returns what the job would need
 * in phases, or no `has_phases` if it cannot have them or would gain nothing. */
struct needs phases_rehearse(const struct job_scope *scope, const struct endpoints *endpoints,
                             const struct dispatch *dispatch);

enum phase_end {
    PHASE_LAST,      /* the outputs are listed, unless the allowance has turned dry */
    PHASE_CONTINUES, /* a later phase follows */
    PHASE_UNSUITED   /* the job can have no phases after all, and has to start again without */
};

/* Does this worker's part of the dispatch's phase. The block needs `state_bytes` beside the
 * outputs. */
corelane_status phases_run(struct outputs *outputs, const struct dispatch *dispatch,
                           struct allowance *allowance, enum phase_end *end, uint64_t *state_bytes,
                           corelane_error *err);
