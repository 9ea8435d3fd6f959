/* Taking points or boxes through a matrix. */
#pragma once

#include "corelane_plugin.h"
#include "kernels/spatial/matrix.h"

struct move {
    struct matrix forward;
    int axes;
    bool has_boxes;
};

/* For float64 with a point or a box along its last axis. `move` must last as long as the stencil.
 */
corelane_stencil move_stencil(const struct move *move, const corelane_view *rows);
