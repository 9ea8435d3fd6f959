/* The shapes that can be resampled or warped. */
#pragma once

#include "proto/view.h"

#define SPATIAL_MAX_AXES 3
/* Tables index with 32 bits. */
#define AXIS_MAX_LENGTH ((int64_t)1 << 30)

/* Fails unless `in` has channels and one to three spatial axes of usable lengths. */
corelane_status spatial_check_input(const corelane_view *in, corelane_error *err);

/* The same, for exactly this many spatial axes. */
corelane_status spatial_require_axes(const corelane_view *in, int axes, corelane_error *err);
