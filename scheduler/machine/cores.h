/* Decides which CPUs and how many cores a pool gets. */
#pragma once

#include "scheduler/machine/planner.h"

/* Fills the planner's set, its number of cores and its share. */
corelane_status grant_cores(struct layout_planner *planner, corelane_error *err);
