/* Chooses the size of a demand's tiles, by trying some with a dry puller. */
#pragma once

#include "worker/pull/demand.h"

/* Sets the demand's order and lengths. Small tiles stay in the cache, and large ones repeat less
 * set-up and less work at their edges. A tile holds at most `limit_bytes` at once, if any tile can
 * do with that. */
void tiles_choose(struct demand *demand, corelane_threads *threads, size_t limit_bytes);
