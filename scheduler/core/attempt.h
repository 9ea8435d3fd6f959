/* One try at a job. It is over when none of its parts is on a lane and no phase follows; then the
 * job ends, or gives its memory back and is queued again. */
#pragma once

#include "scheduler/core/state.h"

/* Raises `asked` to what a worker says, in whole pages and within limits. */
void attempt_raise_needs(const struct core *core, struct needs *asked, const struct needs *needs);

void attempt_part_answered(struct core *core, struct job *job, uint32_t part,
                           const struct result *result);

/* `blame` is CORELANE_OK for a job that was only waiting behind the guilty one. */
void attempt_part_lost(struct core *core, struct job *job, corelane_status blame,
                       const struct event *death);

/* Makes a job that waits for the memory of its phases start afresh without them. */
void attempt_deny_phases(struct job *job);

/* Gives up the parts that no lane has been sent yet. */
void attempt_stop_dealing(struct core *core, struct job *job);

/* If no part is out or still to be dealt, begins the next phase or concludes the attempt. */
void attempt_settle(struct core *core, struct job *job);
