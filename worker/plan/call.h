/* Gathers what one call of an operation's `plan` is shown. */
#pragma once

#include "worker/scope.h"
#include "worker/value.h"

struct call_site {
    const struct step *step;
    size_t index; /* of the step in its program */
    const struct sample *sample;
    const struct value *target; /* NULL for a step that has operands */
    int key_place;              /* the target's, in the step's `keys` */
    msgpack_zone *zone;         /* for what the operation keeps */
    uint64_t branch;            /* of its draws */
};

struct call {
    struct step_call step;
    const struct step *written;
    const struct maker *maker;
    struct step_arguments arguments;
    /* The operands, and then the tensors of the parameters that have one. */
    const struct value *inputs[MAX_KEYS + CORELANE_MAX_ARGS];
    int input_count;
    const corelane_view *ports[MAX_KEYS + 1];
    const char *target_key[2]; /* and NULL */
};

/* The caller then sets what lasts from call to call: the state, the patch, the round and the
 * estimates. A failure's message names the step. */
corelane_status call_prepare(struct call *call, struct job_scope *scope,
                             const struct call_site *site, corelane_error *err);

corelane_status call_invoke(struct call *call, corelane_plan_fn *function, corelane_error *err);

/* Whether a result that is no map may have its elements in other places than the first input. */
bool call_changes_grid(const struct call *call, const struct value *result);
