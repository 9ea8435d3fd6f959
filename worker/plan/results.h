/* Turns what a plan said into nodes and values. */
#pragma once

#include "worker/plan/call.h"

/* For a step that acts on keys in place. */
corelane_status result_of_key(struct graph *graph, const struct call *call, struct value **result,
                              corelane_error *err);

/* For a step that has operands: a value for each output that is wanted, and else NULL. */
corelane_status results_of_operands(struct graph *graph, const struct call *call,
                                    const struct sample *sample, struct value **results,
                                    corelane_error *err);

/* Puts the vectors that the call added into the sample. */
corelane_status results_add_keys(struct graph *graph, const struct call *call,
                                 struct sample *sample, corelane_error *err);
