/* Runs one dispatch: bind, then plan and pull. */
#pragma once

#include "worker/allowance.h"
#include "worker/program.h"

/* What a worker keeps from job to job. */
struct worker_context {
    struct catalogue catalogue;
    struct programs programs;
    struct mappings mappings;
    struct scratch scratch;
    struct supply *supply;
    corelane_threads *threads;
    struct progress *progress;
    size_t tile_bytes; /* the most for a tile to hold; 0 leaves it to the memory budget */
    struct writer outputs, notes;
};

/* The result is a manifest, or the needs with which the job should come back. It points into
 * `manifest` and `err`. */
void job_run(struct worker_context *worker, const struct dispatch *dispatch, msgpack_zone *zone,
             struct writer *manifest, struct result *result, corelane_error *err);
