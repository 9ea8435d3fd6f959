/* Finding the array that a path means: the array itself, or the first level of an OME-Zarr image.
 */
#pragma once

#include <limits.h>

#include "kernels/io/zarr/geometry.h"
#include "proto/warnings.h"

struct zarr_store {
    char folder[PATH_MAX]; /* the array's */
    struct zarr_node node; /* the array's; closed, so only its identity is left */
    struct zarr_array array;
    struct zarr_geometry geometry; /* it has no spatial axes unless this is OME-Zarr */
};

/* There is nothing to release. Messages leave naming `path` to the caller. */
corelane_status zarr_store_open(struct zarr_store *store, const char *path,
                                struct warnings *warnings, corelane_error *err);
