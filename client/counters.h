/* What a pool's jobs have come to, by step and by worker. */
#pragma once

#include "client/step_totals.h"
#include "corelane.h"
#include "proto/message.h"
#include "proto/task.h"

/* Starts as zero. */
struct counters {
    uint64_t opened_ns;
    uint64_t succeeded, failed, cancelled, retries, split;
    struct step_totals steps;
    struct worker_count *workers;
    int worker_count;
};

corelane_status counters_init(struct counters *counters, int worker_count, corelane_error *err);
void counters_free(struct counters *counters);

/* A job's wait and its retries count for its first step. */
void counters_add(struct counters *counters, corelane_status status, const struct done *done,
                  const struct manifest *results, const corelane_job_stats *stats);

/* NULL if memory ran out. */
char *counters_json(const struct counters *counters);
