/* Plans a warp, which samples the input on any grid that an affine map gives, rotations and shears
 * included. That grid may also be bent. */
#pragma once

#include <math.h>

#include "kernels/spatial/matrix.h"
#include "kernels/spatial/resample_plan.h"

/* The members of a corelane_map that displace its indices. All is zero for a straight warp. */
struct bend {
    corelane_displace_fn *displace;
    const void *context;
    double limits[SPATIAL_MAX_AXES];
    size_t scratch_bytes;
    double cost_ns;
};

struct warp {
    struct matrix map; /* from the output's index to a position in the input */
    int64_t shape[SPATIAL_MAX_AXES];
    corelane_filter filter; /* nearest, linear, vote or an interpolant */
    corelane_edge edge;     /* constant, replicate, symmetric or reflect */
    corelane_dtype dtype;
    struct bend bend;
    bool is_cut; /* a position outside `kept` gives 0 */
    struct interval kept[SPATIAL_MAX_AXES];
};

/* An interpolant is not sampled from the input, but from its coefficients on a grid that holds all
 * the warp's positions. This describes how to make those, and changes the warp to read them. */
corelane_status warp_prepare_interpolant(struct warp *warp, const corelane_view *in,
                                         struct resampling *coefficients, corelane_error *err);

/* Positions are sums of whole numbers, in units of 2^-32 of an element. So they are exact functions
 * of the index, in any box and with the axes in any order. */
struct warper {
    struct row_order order;
    corelane_edge edge;
    bool is_linear; /* a point lies between elements; `order` says whether they blend or vote */
    bool is_far;    /* some position is too large for those sums, so `map` is used point by point */
    /* By the input's Z, Y and X: position = map * (z, y, x, 1) of the output. */
    struct matrix map;
    int64_t fixed[SPATIAL_MAX_AXES][SPATIAL_MAX_AXES + 1];
    int64_t lengths[SPATIAL_MAX_AXES];
    bool is_turned[SPATIAL_MAX_AXES]; /* positions count from the end, towards higher addresses */

    struct interpolant interpolant; /* with no taps under another filter */
    bool is_cut;
    int64_t lowest[SPATIAL_MAX_AXES], highest[SPATIAL_MAX_AXES]; /* positions that are not cut */
    struct bend bend;
    float factors[SPATIAL_MAX_AXES][SPATIAL_MAX_AXES]; /* as in `struct bends` */
    int64_t margins[SPATIAL_MAX_AXES];                 /* how far the bend can move a position */
};

#define FIXED_ONE 0x1p32
#define FAR_POSITION 0x1p30

static inline int64_t to_fixed(double position) {
    return llrint(fmin(fmax(position, -FAR_POSITION), FAR_POSITION) * FIXED_ONE);
}

/* Where the output's index (z, y, x) lies along one axis of the input. */
static inline int64_t warper_position(const struct warper *warper, int place, int64_t z, int64_t y,
                                      int64_t x) {
    const int64_t *fixed = warper->fixed[place];
    if (!warper->is_far)
        return fixed[Z] * z + fixed[Y] * y + fixed[X] * x + fixed[3];
    const double *row = warper->map.at[place];
    return to_fixed(row[Z] * (double)z + row[Y] * (double)y + row[X] * (double)x + row[3]);
}

/* These mean what those of a resampler do. */
corelane_status warper_plan(struct warper *warper, const struct warp *warp, const corelane_view *in,
                            corelane_view *out, corelane_error *err);
void warper_reach(const struct warper *warper, const corelane_box *box, corelane_box *in_box);
