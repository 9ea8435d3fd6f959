/* What a loader counts for its stats. */
#pragma once

#include <jansson.h>

#include "client/job.h"

#define TALLY_MAX_ERRORS 100

/* Starts as zero. */
struct tally {
    uint64_t batches, items, retries, skipped;
    uint64_t first_batch_ns, wait_ns, loop_ns;
    uint64_t asked_ns;     /* when the caller began to wait for the next batch, or 0 */
    uint64_t delivered_ns; /* when it got the last one, or 0 at the start of an epoch */
    struct step_totals steps;
    json_t *errors;
};

void tally_free(struct tally *tally);

/* The caller asks for a batch, perhaps again; it gets one, or an error; its epoch ends. */
void tally_ask(struct tally *tally);
void tally_deliver(struct tally *tally, bool is_batch);
void tally_pause(struct tally *tally);

/* Adds the times of a job that ended well. */
void tally_add_job(struct tally *tally, const corelane_job *job);
void tally_skip(struct tally *tally, int64_t item, const char *message);

/* The stats, but for the cache's. NULL if memory ran out. */
json_t *tally_report(struct tally *tally);
