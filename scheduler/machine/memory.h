/* Decides a pool's memory budget. */
#pragma once

#include "scheduler/machine/planner.h"

/* Fills the planner's memory budget, once its share is known. */
corelane_status grant_memory(struct layout_planner *planner, corelane_error *err);
