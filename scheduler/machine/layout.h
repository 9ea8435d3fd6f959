/* Finds the cores and memory that we may use, and divides the cores into lanes. */
#pragma once

#include <jansson.h>

#include "proto/layout_request.h"

struct lane_place {
    int threads;
    int cpu_count; /* 0: placement is left to the system */
    int *cpus;
    int node_count; /* 0: memory is not bound */
    int *nodes;
};

struct layout {
    int lane_count;
    struct lane_place *lanes;
    uint64_t memory_bytes; /* the budget */
    bool has_ulimit;       /* on each process's memory */
    json_t *report;        /* what `corelane plan --json` prints; its "warnings" lists strings */
};

/* A wrong request gives CORELANE_INVALID. Free the layout whether or not this succeeds. */
corelane_status layout_plan(const struct layout_request *request, struct layout *layout,
                            corelane_error *err);
void layout_free(struct layout *layout);
