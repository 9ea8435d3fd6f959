/* Points and boxes go wherever their image goes. */
#pragma once

#include "worker/plan/call.h"

/* Moves those of `values` that follow the call's first input, which has become `image`. */
corelane_status follow_image(struct graph *graph, const struct call *call,
                             const struct value *image, const struct value **values, size_t count,
                             corelane_error *err);

/* Refuses to put `value` in place of an image that is followed, unless it has that image's grid. */
corelane_status follow_check_replacement(const struct sample *sample, const struct value *value,
                                         corelane_error *err);
