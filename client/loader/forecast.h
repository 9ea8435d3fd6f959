/* What the last sample's outputs were like, and so the next ones' are expected to be. With that, a
 * batch gets its memory before its samples are computed, and the workers write straight into it. */
#pragma once

#include "client/loader/batch.h"

/* A probe is a dry run of one item, through all steps or through the cacheable ones. */
enum { PROBE_WHOLE, PROBE_CACHEABLE, PROBE_COUNT };

struct expected {
    char *key;
    corelane_view row;
    bool varies; /* differed within a batch, so it gets no column */
};

/* Starts as zero. */
struct forecast {
    struct expected *keys; /* NULL while there is no forecast */
    size_t key_count;
    int32_t patches;                     /* 0 unless a step cuts them */
    uint64_t sample_bytes, record_bytes; /* in the budget, and beside it */
    corelane_job *probes[PROBE_COUNT];
    int probes_failed;
};

/* Learns the outputs from one item's headers, so that even the first batch is written in place and
 * fits the cache. Returns CORELANE_AGAIN until they are known, or several items have failed to
 * tell. */
corelane_status forecast_probe(corelane_loader *loader, corelane_error *err);

void forecast_learn_batch(struct forecast *forecast, const corelane_batch *batch);
void forecast_free(struct forecast *forecast);
