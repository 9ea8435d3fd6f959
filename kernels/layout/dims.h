/* What the steps that drop, move or split any axis share. Their axes count from 0 at the channels.
 */
#pragma once

#include "kernels/params.h"

#define DIM_HELP "0 is the channels, and -1 the last."
#define DIM_RANGE CORELANE_ARG_RANGE, -CORELANE_MAX_DIMS, CORELANE_MAX_DIMS - 1
/* Their keys may have their channels elsewhere, and so seem to lie on other grids. */
#define DIMS_FLAGS (CORELANE_OPERATION_ANY_GRID | CORELANE_OPERATION_NEVER_LAZY)

// clang-format off
#define UPDATE_META_PARAM                                                                          \
    {"update_meta", CORELANE_ARG_BOOL, "true", "With false, the affine stays as it is."}
// clang-format on

/* A negative `dim` counts from the end. Fails, naming the parameter, if there is no such axis. */
corelane_status dims_read(const corelane_view *view, int64_t dim, const char *name, int *axis,
                          corelane_error *err);

/* Takes an axis of one element out of the map's output. */
void dims_drop(corelane_map *map, int axis);

/* The output gets the affine of `in`, if that has one. */
void dims_keep_affine(corelane_map *map, const corelane_view *in);
