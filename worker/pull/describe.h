/* A schedule as JSON, for a dry run. */
#pragma once

#include <jansson.h>

#include "worker/pull/schedule.h"

/* Appends an object to `passes` for each demand. `first_step` is the number of the task's first
 * step, from 0. Returns false if memory ran out. */
bool schedule_describe(const struct schedule *schedule, size_t first_step, json_t *passes);
