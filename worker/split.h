/* Shares one job among several workers. Each fills its own part of every output. */
#pragma once

#include "worker/pull/demand.h"

/* Whether all the work goes straight from memory to the outputs. Only then does no part have to
 * wait for another. */
bool split_is_possible(const struct demand *demands, size_t count);

/* For demands that can be split, and that cost one core `cost_ns`. */
uint32_t split_parts_worth_having(const struct demand *demands, size_t count, double cost_ns,
                                  int thread_count, uint32_t max_parts);

/* Cuts each box down to this part's. A whole step that is yet to run shares out its own units
 * instead. */
void split_narrow(struct demand *demands, size_t count, int part, int parts);
