/* What every stage of one job works with. */
#pragma once

#include "worker/node.h"
#include "worker/program.h"

struct job_scope {
    msgpack_zone *zone; /* lasts as long as the job; the graph's may be one patch's */
    struct task task;
    const struct program *program;
    corelane_threads *threads;
    size_t tile_bytes; /* the most for a tile to hold; 0 leaves it to the memory budget */
    struct graph graph;
    struct meter meter;
    struct warnings warnings;
};

static inline size_t scope_account_count(const struct job_scope *scope) {
    return ACCOUNT_STEPS + scope->task.end_step - scope->task.first_step;
}
