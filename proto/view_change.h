/* Slices, transposes and reshapes, by NumPy's rules. A client applies them to a view that it has,
 * and a worker to the view of an output that did not exist when its job was submitted. */
#pragma once

#include "proto/error.h"

#define MAX_VIEW_CHANGES 32

/* As corelane_view_change in corelane.h, which says what the numbers are. */
struct view_change {
    enum view_change_kind {
        CHANGE_SLICE = 1,
        CHANGE_SELECT,
        CHANGE_NEW_AXIS,
        CHANGE_SWAP_AXES,
        CHANGE_TRANSPOSE,
        CHANGE_RESHAPE
    } kind;
    int32_t count;
    int64_t numbers[CORELANE_MAX_DIMS];
};

/* Rejects what is wrong for any view. */
corelane_status view_change_check(const struct view_change *change, corelane_error *err);

/* Leaves `data` alone, and gives in `offset` how many bytes it should move. The affine follows
 * slices and exchanges of spatial axes, and is dropped by any other change of shape. */
corelane_status view_changes_apply(const struct view_change *changes, size_t count,
                                   corelane_view *view, int64_t *offset, corelane_error *err);

/* Fills in a length of -1. Returns false, unchanged, if the shape cannot have `count` elements. */
bool shape_complete(int ndim, int64_t *shape, int64_t count);
