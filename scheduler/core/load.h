/* Only one of a lane's processes computes at a time, but any number may wait, as for slow storage.
 *
 * So each Python job counts on its lane with a load. That is what the last jobs like it had, or a
 * full one if there were none. A job that holds others up for longer than expected is probed, and
 * counts for little while it is found asleep. */
#pragma once

#include "scheduler/core/state.h"

/* For a worker that starts on a job that is expected to have this load and time, or 0 for none. */
void load_expect(struct core *core, struct lane *worker, uint32_t load, uint64_t expected_ns);

uint32_t load_of_result(const struct result *result);

/* An idle worker that may start the job now, or NULL. `is_awaited` says that an earlier job waits
 * for a lane. */
struct lane *load_find_worker(const struct job *job, uint32_t load, bool is_awaited);

/* Orders the probes that are due, and takes the answer to one. */
void load_probe(struct core *core);
void load_probed(struct core *core, struct lane *worker, bool is_waiting);
