/* Segments, and the address space that they take.
 *
 * A block never moves, so a few small ones can keep a large segment from ever being of use again.
 * Two rules deal with that. Small and large blocks have separate segments, so that it is rare. And
 * where a new segment would pass the limit on address space, free space in others is unmapped. */
#pragma once

#include "scheduler/core/state.h"

/* Orders a segment for a block of `bytes`. If there can be none, `job` fails, unless it is NULL. */
void segments_ask(struct core *core, struct client *client, struct job *job, uint64_t bytes);

/* The answer to that order. `failure` is NULL, or says why there is no segment. */
void segments_made(struct core *core, const char *failure);

/* Frees the arena, in which no block may be in use. */
void segments_drop_all(struct core *core, struct arena *arena);
