/* Runs a job on the worker's real executor, in the test's own process. For the main thread only.
 * Meson's dependency is `local_job`. CORELANE_ISA caps the instruction set, as it does a worker's.
 *
 *     struct local_job job = {"steps: [{flip: 0}]", {{"image", view}}, .threads = 2};
 *     assert_ok(local_job_run(&job, &err));
 *     const corelane_view *flipped = local_job_output(&job, "image", -1);
 *     local_job_free(&job);
 */
#pragma once

#include "corelane_plugin.h"
#include "proto/message.h"
#include "proto/task.h"
#include "tests/support/check.h"

#define LOCAL_JOB_MAX_ENDS 8

/* A file, or else a view, which is used where it lies. A list of these ends with a zeroed one. */
struct local_end {
    const char *key;
    corelane_view view;
    const char *path;
    struct provenance provenance; /* of an input that an earlier job gave */
};

struct local_job {
    /* YAML. If the first input has no key, the one step takes its inputs by position. */
    const char *pipeline;
    struct local_end inputs[LOCAL_JOB_MAX_ENDS], destinations[LOCAL_JOB_MAX_ENDS];

    /* Zero is the default of each. */
    enum task_mode mode;
    uint64_t seed, epoch, sample;
    uint32_t first_step, end_step; /* default: all */
    int threads;
    uint32_t parts;      /* split it whether or not that pays; they run one by one, last first */
    uint32_t max_parts;  /* or let it ask to be split */
    bool has_phases;     /* with `parts`: in phases; with `max_parts`: it may ask for them */
    size_t tile_bytes;   /* the most for a tile to hold */
    uint64_t room_bytes; /* default: ample. A job that needs more gives CORELANE_NO_MEMORY */
    bool refuses_memory; /* in mid-job, so that it has to come back with its needs */

    /* Set by a run, and valid until the next or local_job_free. */
    struct manifest manifest; /* each output's view has its data, unless that went to a file */
    struct needs needs;       /* what it was given in the end */
    uint32_t phases;          /* in its last round; 0 if it had none */
    int rounds;               /* of dispatches */
    size_t peak_scratch_bytes;
    msgpack_zone *zone;
    char *block;
};

/* The outputs and the scratch start with all bits set, so what is never written shows as NaN. */
corelane_status local_job_run(struct local_job *job, corelane_error *err);

/* Frees what a run set. A copy of a job that has run needs local_job_fresh before it runs. */
void local_job_free(struct local_job *job);
struct local_job local_job_fresh(const struct local_job *job);

/* Fails the test if there is none. A NULL key means any, and `patch` is -1 unless a step cut some.
 */
const corelane_view *local_job_output(const struct local_job *job, const char *key, int32_t patch);

/* Makes an operation of the test's own known to all later jobs, as a plug-in does. */
void local_job_add_operation(const corelane_operation *operation);
