/* Gives slots to lanes along the topology. New lanes are numbered from `*lanes`, which grows. */
#pragma once

#include "planner.h"

/* From the boundary that is worst to cross to the least. */
enum level { LEVEL_KIND, LEVEL_NODE, LEVEL_CACHE, LEVEL_CORE, LEVEL_CPU };

/* The slots from `begin` on that have everything down to `level` in common. */
struct span span_group(struct span span, int begin, enum level level);
int span_count_groups(struct span span, enum level level);

/* Cuts the whole span into `count` lanes, as equal as the boundaries allow and none over `widest`.
 * Needs count <= span.count <= count * widest. */
void place_evenly(struct span span, int count, int widest, int *lanes);

/* Makes `count` lanes of exactly `width` slots. Needs count * width <= span.count. */
void place_exactly(struct span span, int count, int width, int *lanes);

/* Uses the whole span for lanes of `width` slots, with a narrower one where a node has a rest. */
void place_filling(struct span span, int width, int *lanes);
