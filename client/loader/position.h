/* Which batches a loader has delivered in its epoch. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MAX_EARLY_BATCHES 4096

/* Starts as zero. */
struct loader_position {
    uint64_t epoch;
    int64_t batch;                    /* the first that has not been delivered */
    int64_t early[MAX_EARLY_BATCHES]; /* later ones that have, as an unordered loader allows */
    size_t early_count;
};

bool position_is_delivered(const struct loader_position *position, int64_t batch);

/* Unless it is the first that has not been delivered, `early` must have room for it. */
void position_mark_delivered(struct loader_position *position, int64_t batch);
