/* The work of grid_distortion and rand_grid_distortion. */
#pragma once

#include "kernels/spatial/regrid.h"

#define DISTORTION_MAX_CELLS 65536

/* The parameters that both begin with. `fallback` is the default of num_cells. */
enum { DISTORTION_CELLS = REGRID_SHARED, DISTORTION_SHARED };
// clang-format off
#define DISTORTION_SHARED_PARAMS(fallback)                                                         \
    REGRID_SHARED_PARAMS("border"),                                                                \
    {"num_cells", CORELANE_ARG_INTEGERS, fallback,                                                 \
     "How many cells to cut an axis into, for all spatial axes or for each. What is left over makes one more cell.", NULL, CORELANE_ARG_RANGE, 1, DISTORTION_MAX_CELLS}
// clang-format on

/* Gives how far one cell of one axis reaches in the input, as a multiple of its own length. */
typedef double distortion_fn(corelane_step *step, int axis, int64_t cell);

/* Checks input 0, and reads the number of cells on each of its axes. */
corelane_status distortion_cells(const corelane_step *step, double *cells, corelane_error *err);

/* A whole plan. Without `stretch_of`, it only converts the type. */
corelane_status distortion_plan(corelane_step *step, distortion_fn *stretch_of,
                                corelane_error *err);
