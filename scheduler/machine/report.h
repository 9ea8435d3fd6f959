/* The plan as JSON. docs/machine.md lists the members, which are only ever added to. */
#pragma once

#include "scheduler/machine/planner.h"

/* NULL if memory ran out. */
json_t *report_json(const struct layout_planner *planner, const struct layout *layout);
