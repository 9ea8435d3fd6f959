/* Sampling the input on any grid that an affine map gives: rotations and shears included. */
#pragma once

#include "kernels/spatial/matrix.h"
#include "kernels/spatial/outlet.h"

struct warp {
    struct matrix map; /* from the output's index to a position in the input */
    int64_t shape[SPATIAL_MAX_AXES];
    enum filter filter; /* nearest or linear */
    enum edge edge;     /* zeros, repeat or symmetric */
    corelane_dtype dtype;
};

/* The plan of an operation whose `run` is warp_run. The output keeps the input's affine. */
corelane_status warp_plan(corelane_call *call, const struct warp *warp, corelane_error *err);
corelane_op_fn warp_run;
