/* The steps that act on a sample as a whole: they choose among its keys, or among other steps. */
#pragma once

#include "worker/plan/call.h"

/* A step that another has chosen, and that has yet to run. Patches share a list, so it never
 * changes. */
struct chosen_step {
    const struct step *step;
    uint64_t branch; /* of its draws */
    const struct chosen_step *next;
};

struct agenda {
    const struct chosen_step *first;
    size_t count; /* of all that this sample was ever given */
};

/* Shows the call the sample's keys. */
corelane_status whole_sample_show(struct call *call, const struct sample *sample,
                                  msgpack_zone *zone, corelane_error *err);

/* Carries out the call's choice. It drops the keys that were not kept, or puts the steps that were
 * chosen first on the agenda. */
corelane_status whole_sample_take(const struct call *call, struct sample *sample,
                                  struct agenda *agenda, msgpack_zone *zone, corelane_error *err);
