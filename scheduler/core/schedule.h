/* Starts whatever can start. Among clients, the one that has had the least lane time goes first.
 * Within a client, memory is granted strictly in queue order, so a large job is never starved. */
#pragma once

#include "scheduler/core/state.h"

void schedule(struct core *core);

/* The client's starved job whose turn it is, or NULL. */
struct job *schedule_first_starved(const struct core *core, struct client *client);
