/* The memory that a job has been given: scratch, and a block for its outputs.
 *
 * A job that needs more asks for it. If it is refused, it turns dry: it goes on planning without
 * touching data, to find out with how much it should come back. */
#pragma once

#include "proto/supply.h"
#include "worker/scratch.h"

struct allowance {
    struct scratch *scratch;
    struct supply *supply;
    struct mappings *mappings;
    uint64_t token;
    struct block block;
    char *block_data;
    bool is_block_in_use; /* so it cannot be exchanged for a larger one */
    bool is_dry;
};

/* Maps what the dispatch gives. The caller has set the first three members. A dry run is dry from
 * the start. */
corelane_status allowance_open(struct allowance *allowance, const struct dispatch *dispatch,
                               bool is_dry_run, corelane_error *err);

/* Turns dry, for a job that would rather come back in parts, or with another block. */
void allowance_decline(struct allowance *allowance);

/* Keeps the job's outputs out of the last `bytes` of its block. */
void allowance_set_aside(struct allowance *allowance, uint64_t bytes);

/* All the scratch that has been scheduled, or 0 if every worker has that much without asking. */
uint64_t allowance_scratch_needed(const struct allowance *allowance);

/* Gets the scratch that has been scheduled and a block of `block_bytes`, or else turns dry. If the
 * block is too small, it asks for `hoped_block_bytes`. */
corelane_status allowance_secure(struct allowance *allowance, uint64_t block_bytes,
                                 uint64_t hoped_block_bytes, corelane_error *err);
