/* Names for the keys that a step makes of another. */
#pragma once

#include <stdio.h>
#include <string.h>

#include "kernels/params.h"

/* This round's result goes under the key KEY_POSTFIX. */
static inline corelane_status put_with_postfix(corelane_step *step, const char *postfix,
                                               corelane_error *err) {
    size_t bytes = strlen(step->keys[0]) + strlen(postfix) + sizeof "_";
    char *key = corelane_step_memory(step, bytes);
    if (!key)
        return fail_memory(err);
    snprintf(key, bytes, "%s_%s", step->keys[0], postfix);
    return corelane_step_put(step, key, err);
}
