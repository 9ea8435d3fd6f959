/* Converting values from one element type to another. */
#pragma once

#include "proto/view.h"

/* Converts `count` adjacent elements as a cast stage does. The two arrays do not overlap. */
void cast_row(corelane_dtype from, const void *in, corelane_dtype to, void *out, int64_t count);

/* What a cast to `dtype` makes of the value, and whether that is this very value. */
double dtype_rounded(corelane_dtype dtype, double value);
bool dtype_holds(corelane_dtype dtype, double value);

/* `dtype` if it is a float or holds `value`, and else the narrowest type that holds both. */
corelane_dtype dtype_widened(corelane_dtype dtype, double value);

/* Whether float32 would lose some values of this type. */
static inline bool needs_double(corelane_dtype dtype) {
    return dtype != CORELANE_FLOAT32 && corelane_dtype_size(dtype) >= 4;
}
