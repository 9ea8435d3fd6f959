/* Brings labels of several types to one, so that they can share a batch. */
#pragma once

#include "proto/view.h"

/* Copies `count` adjacent elements. `to` is `from`, or holds all its values and neither is
 * float16. */
void widen_copy(corelane_dtype from, const void *in, corelane_dtype to, void *out, int64_t count);
