/* Sampling the input on any grid that an affine map gives: rotations and shears included. */
#pragma once

#include "kernels/spatial/matrix.h"
#include "kernels/spatial/row_writer.h"

struct warp {
    struct matrix map; /* from the output's index to a position in the input */
    int64_t shape[SPATIAL_MAX_AXES];
    corelane_filter filter; /* nearest or linear */
    corelane_edge edge;     /* constant, repeat or symmetric */
    corelane_dtype dtype;
};

/* Positions are sums of whole numbers, in units of 2^-32 of an element. So they are exact functions
 * of the index, in any box and with the axes in any order. */
struct warper {
    struct row_order order;
    corelane_edge edge;
    bool is_linear;
    bool is_far; /* some position is too large for those sums, so `map` is used point by point */
    /* By the input's Z, Y and X: position = map * (z, y, x, 1) of the output. */
    struct matrix map;
    int64_t fixed[SPATIAL_MAX_AXES][SPATIAL_MAX_AXES + 1];
    int64_t lengths[SPATIAL_MAX_AXES];
    bool is_turned[SPATIAL_MAX_AXES]; /* positions count from the end, towards higher addresses */
};

/* These mean what those of a resampler do. */
corelane_status warper_plan(struct warper *warper, const struct warp *warp, const corelane_view *in,
                            corelane_view *out, corelane_error *err);
void warper_reach(const struct warper *warper, const corelane_box *box, corelane_box *in_box);
bool warper_takes(const struct warper *warper, const struct spatial_task *task);
size_t warper_scratch_bytes(const struct warper *warper, const struct spatial_task *task);
void warper_run(const struct warper *warper, const struct spatial_task *task);
double warper_cost_ns(const struct warper *warper, const corelane_box *box, int ndim);
