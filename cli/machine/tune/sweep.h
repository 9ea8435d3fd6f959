/* Runs a workload on each layout in turn. The result is what `tune --json` prints. */
#pragma once

#include "workload.h"

struct sweep_options {
    int64_t jobs;   /* in a pass; 0 to choose */
    int64_t rounds; /* how often each layout gets a turn */
    double seconds; /* for each layout, over all rounds */
};

/* Returns an exit status. The caller releases `*result` either way. */
int sweep_run(struct workload *workload, struct sweep_options options, json_t **result);
