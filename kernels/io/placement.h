/* Where a grid lies in the world, as ITK's formats say it: a step for each axis, and an origin. */
#pragma once

#include "proto/view.h"

#define PLACEMENT_MAX_RANK 16

/* The first two axes of the world. The third points up. */
enum world { WORLD_LPS, WORLD_LAS, WORLD_RAS };

/* Coordinates beyond the world's rank are 0. Those beyond the third, such as time, are not space.
 */
struct placement {
    enum world world;
    int axis_count;
    double steps[PLACEMENT_MAX_RANK][PLACEMENT_MAX_RANK]; /* [axis][coordinate] */
    double origin[PLACEMENT_MAX_RANK];
};

/* Sets the view's affine, in RAS, from the first three axes. Refuses steps that are not finite,
 * that do not span as many directions as they are, or that mix space with another coordinate. */
corelane_status placement_to_view(const struct placement *placement, corelane_view *view,
                                  corelane_error *err);

/* In LPS, with the identity for no affine. The world has as many coordinates as there are axes. If
 * the view's one or two spatial axes do not lie in such a world, axes of length 1 make them three.
 */
corelane_status placement_of_view(const corelane_view *view, struct placement *placement,
                                  corelane_error *err);

double placement_step_length(const struct placement *placement, int axis);
