/* Under `lazy`, a resampling reads what the neighbouring spatial steps before it started from,
 * through the product of their maps, as in MONAI. */
#pragma once

#include "worker/plan/call.h"

/* The maps that a value has been through since the start of a run of such steps. */
struct lazy_run {
    size_t number; /* the steps' `lazy_run` */
    struct node *start;
    struct matrix to_start;
    bool has_resampled;
    const struct maker *maker;
};

/* Gives `out`, a copy of the call's first input, the node for the call's map. */
corelane_status lazy_lower_map(struct graph *graph, const struct call *call, struct value *out,
                               corelane_error *err);
