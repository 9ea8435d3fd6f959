/* Sends the parts of jobs to workers, and settles them when a worker answers or dies. */
#pragma once

#include "scheduler/core/state.h"

/* Sends the job's next part. `expected_ns` is 0 if unknown. */
void dispatch_part(struct core *core, struct lane *lane, struct job *job, uint64_t expected_ns);

void dispatch_take_result(struct core *core, struct lane *lane, const struct result *result);

/* Also replaces the worker, or retires its lane. */
void dispatch_take_death(struct core *core, struct lane *lane, const struct event *event);
