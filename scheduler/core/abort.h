/* Ends a job early, whatever its state. One that is running ends once its workers have stopped. */
#pragma once

#include "scheduler/core/state.h"

/* The first reason holds. */
void job_abort(struct core *core, struct job *job, corelane_status status, const char *text);

/* Also cancels the stages that exist only for it. */
void job_cancel(struct core *core, struct job *job);
