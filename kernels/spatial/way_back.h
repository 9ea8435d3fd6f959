/* The way from an image back to the grid that it had at first. */
#pragma once

#include "corelane_plugin.h"
#include "kernels/spatial/matrix.h"

/* Gives the map from an index of the image's original to a position in input 0, which must lie on
 * the image's grid. Fails if there is no way back. `name` is what messages call the image. */
corelane_status way_back_find(corelane_step *step, const corelane_view *image, const char *name,
                              struct matrix *positions, corelane_error *err);
