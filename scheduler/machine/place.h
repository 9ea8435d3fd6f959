/* Gives slots to lanes along the topology. New lanes are numbered from `*lanes`, which grows. */
#pragma once

#include "scheduler/machine/planner.h"

/* From the boundary that is worst to cross to the least. */
enum level { LEVEL_KIND, LEVEL_NODE, LEVEL_CACHE, LEVEL_CORE, LEVEL_CPU };

/* The slots from `begin` on that have everything down to `level` in common. */
struct cpu_range range_group(struct cpu_range range, int begin, enum level level);
int range_count_groups(struct cpu_range range, enum level level);

/* Cuts the whole range into `count` lanes, as equal as the boundaries allow and none over `widest`.
 * Needs count <= range.count <= count * widest. */
void place_evenly(struct cpu_range range, int count, int widest, int *lanes);

/* Makes `count` lanes of exactly `width` slots. Needs count * width <= range.count. */
void place_exactly(struct cpu_range range, int count, int width, int *lanes);

/* Uses the whole range for lanes of `width` slots, with a narrower one where a node has a rest. */
void place_filling(struct cpu_range range, int width, int *lanes);
