/* The loop nest that visits several strided arrays of one shape together. */
#pragma once

#include "kernels/pointwise/pass.h"

#define WALK_MAX_PORTS (PASS_MAX_STAGES + 4)

/* A port is one array. Its steps are in bytes, or in whatever else its owner counts. */
struct walk_axis {
    int64_t length;
    int64_t steps[WALK_MAX_PORTS];
};

struct walk {
    int ndim, port_count;
    struct walk_axis axes[CORELANE_MAX_DIMS + 1];
};

/* Starts a walk over `view`'s shape, with that view as port 0. */
void walk_init(struct walk *walk, const corelane_view *view);

/* Returns the new port's number. */
int walk_add_port(struct walk *walk, const int64_t *steps);

/* Orders the axes from port 0's slowest to its fastest, drops those of one element and joins those
 * that every port crosses evenly. Then adds leading axes of one element until there are two. */
void walk_simplify(struct walk *walk);

/* Moves an axis to another place; those between shift by one. */
void walk_move_axis(struct walk *walk, int from, int to);
