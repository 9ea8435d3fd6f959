#include "scheduler/machine/planner.h"

#include <stdarg.h>
#include <stdio.h>

void planner_limit(struct layout_planner *planner, int cores, const char *name, const char *format,
                   ...) {
    if (planner->why.name && cores >= planner->cores)
        return;
    planner->cores = cores;
    planner->why.name = name;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(planner->why.reason, sizeof planner->why.reason, format, arguments);
    va_end(arguments);
}

void planner_warn(struct layout_planner *planner, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    json_array_append_new(planner->warnings, json_vsprintf(format, arguments));
    va_end(arguments);
}

void range_keep_marked(struct cpu_range *set) {
    int kept = 0;
    for (int i = 0; i < set->count; i++)
        if (set->slots[i].lane != NO_LANE)
            set->slots[kept++] = (struct cpu_slot){set->slots[i].cpu, NO_LANE};
    set->count = kept;
}
