/* Takes a bound job to its outputs: plans a leg, pulls what that ends with, and plans on. */
#pragma once

#include <jansson.h>

#include "worker/allowance.h"
#include "worker/bind/bind.h"
#include "worker/outputs.h"

struct driver {
    /* Set by the caller. */
    struct job_scope *scope;
    const struct dispatch *dispatch;
    struct allowance allowance;
    struct outputs outputs;
    json_t *passes; /* to describe the plan in, or NULL */

    int parts;             /* the dispatch's, or 1 once the job turns out to need a single worker */
    uint32_t wanted_parts; /* above 1: it has done nothing, and asks to be split */
    struct needs phased_needs; /* with `has_phases`, these are what the result reports */
    bool has_stopped; /* for a survey or for patches, so it cannot be split without phases */
    bool is_bounded;  /* shapes and sizes may be upper bounds */
    const struct patch_loop *patches; /* the patches in hand, or NULL */
    /* The step that needs the most memory at once, if any needs its inputs whole. */
    size_t largest_whole_bytes;
    struct maker_text largest_whole;
};

/* CORELANE_OK does not say that the outputs are written. If the allowance has turned dry, the job
 * has to come back with what it needs. */
corelane_status drive(struct driver *driver, const struct binding *binding, corelane_error *err);
