/* What a pool's jobs have come to, by step and by worker. */
#pragma once

#include "corelane.h"
#include "proto/message.h"
#include "proto/task.h"

#define WORTH_REPLACING_SHARE 0.2 /* of all steps' time */

/* Starts as zero. */
struct counters {
    uint64_t opened_ns;
    uint64_t succeeded, failed, cancelled, retries, split;
    struct writer steps; /* of struct step_count */
    struct worker_count *workers;
    int worker_count;
};

corelane_status counters_init(struct counters *counters, int worker_count, corelane_error *err);
void counters_free(struct counters *counters);

/* A job's wait and its retries count for its first step. */
void counters_add(struct counters *counters, corelane_status status, const struct done *done,
                  const struct manifest *results, const corelane_job_stats *stats);

/* The name of the slowest Python step if it has that share, or NULL. */
const char *counters_worth_replacing(const struct counters *counters);

/* NULL if memory ran out. */
char *counters_json(const struct counters *counters);
