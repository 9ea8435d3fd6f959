/* The memory that the coordinator gives a worker: the segments that it maps, and a larger allowance
 * in mid-job. For the worker's main thread only. */
#pragma once

#include "proto/message.h"

/* Starts as zero, with `channel` and `mappings` set. It owns neither. It lasts until the worker
 * exits, so nothing frees its buffers. */
struct supply {
    struct channel *channel;
    struct mappings *mappings;
    uint64_t token;       /* of the last job that asked */
    struct writer parked; /* the channel's earlier buffer, which that job's dispatch points into */
    struct writer postponed; /* dispatches that came before the answer */
};

/* Carries out SEGMENT, UNMAP or DROP_SEGMENT. Any other message is an error. */
corelane_status supply_follow(struct supply *supply, const struct message *message,
                              corelane_error *err);

/* Asks for `wanted`, as totals, for the dispatch in hand, and waits for the answer, which comes at
 * once. Nothing may touch the job's block meanwhile. A part of a split job is always refused.
 *
 * On a grant, `*scratch_bytes` is the scratch that the job may now map. `*block` comes in as the
 * job's block. If a larger one was wanted, the old one and its contents are gone, and
 * mappings_reach gives the new one's address, or says why it has none. A refusal changes neither.
 *
 * The dispatch stays intact, and later ones stay in the channel. A worker that cannot hear the
 * answer exits, since it no longer knows which memory is its own. */
bool supply_ask(struct supply *supply, uint64_t token, struct needs wanted, struct block *block,
                uint64_t *scratch_bytes);
