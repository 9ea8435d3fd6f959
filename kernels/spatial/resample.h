/* Separable resampling: one table per spatial axis, applied row by row while the rows are in cache.
 * Zoom, resize, spacing, crops with padding, and Gaussian blur are all this one computation. */
#pragma once

#include "kernels/spatial/outlet.h"

struct resampling {
    struct axis_map maps[SPATIAL_MAX_AXES]; /* for each spatial axis of the output */
    int sources[SPATIAL_MAX_AXES];          /* the spatial axis of the input that each one reads */
    /* What a map's offset gains with each plane, as in a scan with a tilted gantry. It is 0 unless
     * there are three axes, all longer than 1, and one has the largest stride, which gives planes.
     */
    double leans[SPATIAL_MAX_AXES];
    corelane_dtype dtype; /* of the output */
};

/* Starts with every axis of `in` left as it is. */
void resampling_init(struct resampling *resampling, const corelane_view *in, corelane_dtype dtype);

/* The plan of an operation whose `run` is resample_run. The output keeps the input's affine, and
 * its spatial axes lie in memory as the input's do. `window`, or NULL, is the part of the input
 * that the maps describe. */
corelane_status resample_plan(corelane_call *call, const struct resampling *resampling,
                              const struct box *window, corelane_error *err);
corelane_op_fn resample_run;
