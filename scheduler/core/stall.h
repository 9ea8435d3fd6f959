/* Waiting for memory cannot deadlock.
 *
 * When none of a client's jobs runs and its next does not fit, even without caches, only the caller
 * can help, by releasing something. The client is told, and answers if the caller is waiting
 * instead. Then the client gives up work that it did ahead. With none left, a later job that fits
 * goes first. If none does, the awaited job fails. */
#pragma once

#include "scheduler/core/state.h"

/* Tells the client if it has stalled, and reminds it while that lasts. */
void stall_review(struct core *core, struct client *client);

/* Takes the client's STUCK. */
void stall_answer(struct core *core, struct client *client, const struct stall *stall);
