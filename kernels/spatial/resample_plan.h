/* Plans a separable resampling, which has one table for each spatial axis.
 * Zoom, resize, spacing and Gaussian blur are all this one computation. */
#pragma once

#include "kernels/spatial/row_writer.h"

struct resampling {
    struct axis_map maps[SPATIAL_MAX_AXES]; /* for each spatial axis of the output */
    int sources[SPATIAL_MAX_AXES];          /* the spatial axis of the input that each one reads */
    /* What a map's offset gains with each plane, as in a scan with a tilted gantry. It is 0 unless
     * there are three axes, all longer than 1, and one has the largest stride, which gives planes.
     */
    double shears[SPATIAL_MAX_AXES];
    corelane_dtype dtype; /* of the output */
    corelane_rounding rounding;
};

/* Starts with every axis of `in` left as it is. */
void resampling_init(struct resampling *resampling, const corelane_view *in, corelane_dtype dtype);

/* All that decides the rounding. It comes from the whole shapes, so every box has the same bytes.
 */
struct resampler {
    struct row_order order;
    struct axis_map maps[SPATIAL_MAX_AXES]; /* along Z, Y and X */
    int sources[SPATIAL_MAX_AXES];          /* -1 for an axis that there is not */
    int32_t widths[SPATIAL_MAX_AXES];
    double shears[SPATIAL_MAX_AXES];
    int64_t x_stride; /* of the input, as planned */
    bool has_shear;   /* so each plane has its own tables */
    bool blends;
    bool is_mixable;    /* the input's rows need no conversion before they are mixed */
    bool has_ring;      /* see resample.c for this and the next two */
    bool filters;       /* along X */
    bool filters_first; /* in step 2 */
    corelane_rounding rounding;
    int bits[SPATIAL_MAX_AXES]; /* behind the point, in the weights of one that has a rounding */
};

/* Describes the output in `out`, with its spatial axes in memory as the input's are. The inputs of
 * all tasks must have `in`'s order and directions, and adjacent elements if that has. */
corelane_status resampler_plan(struct resampler *resampler, const struct resampling *resampling,
                               const corelane_view *in, corelane_view *out, corelane_error *err);

/* The part of the input that a box of the output needs. */
void resampler_reach(const struct resampler *resampler, const corelane_box *box,
                     corelane_box *in_box);

/* On one core: the work for a box, and what a task spends before it on tables and set-up. */
double resampler_cost_ns(const struct resampler *resampler, const corelane_box *box, int ndim);
double resampler_setup_ns(const struct resampler *resampler, const corelane_box *box);
