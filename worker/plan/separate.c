#include "worker/plan/separate.h"

#include <math.h>
#include <stdlib.h>

/* A file's affine is float32, so a grid that is only rotated appears slightly sheared. A shear that
 * moves no sample by more than this share of an element is left out. */
#define NEGLIGIBLE_SHIFT 5e-5

/* The spatial axis whose planes lie one after another in memory, or -1 if that is not clear. */
static int plane_axis(const corelane_view *in) {
    if (in->ndim != SPATIAL_MAX_AXES + 1 || in->shape[1] < 2 || in->shape[2] < 2 ||
        in->shape[3] < 2)
        return -1;
    for (int i = 0; i < SPATIAL_MAX_AXES; i++)
        if (llabs(in->strides[i + 1]) >
            max_i64(llabs(in->strides[(i + 1) % 3 + 1]), llabs(in->strides[(i + 2) % 3 + 1])))
            return i;
    return -1;
}

/* The output axis, other than `skipped`, that moves a position the most. */
static int steepest_axis(const double *row, int axes, int skipped) {
    int axis = skipped == 0;
    for (int j = axis + 1; j < axes; j++)
        axis = j != skipped && fabs(row[j]) > fabs(row[axis]) ? j : axis;
    return axis;
}

/* `across` is the input axis whose planes may each have their own shift, or -1. */
static bool separate(const struct warp *warp, const corelane_view *in, int across,
                     struct resampling *resampling) {
    int axes = in->ndim - 1;
    int planes = across < 0 ? -1 : steepest_axis(warp->map.at[across], axes, -1);
    bool is_taken[SPATIAL_MAX_AXES] = {false};
    resampling_init(resampling, in, warp->dtype);
    for (int source = 0; source < axes; source++) {
        const double *row = warp->map.at[source];
        int axis = source == across ? planes : steepest_axis(row, axes, planes);
        double offset = row[3], shift = 0;
        for (int j = 0; j < axes; j++) {
            double middle = j == axis ? 0 : row[j] * (double)(warp->shape[j] - 1) / 2;
            if (j == planes && fabs(middle) > NEGLIGIBLE_SHIFT / 2) {
                resampling->shears[axis] = row[j];
                continue;
            }
            offset += middle;
            shift += fabs(middle);
        }
        if (is_taken[axis] || shift > NEGLIGIBLE_SHIFT || row[axis] == 0)
            return false;
        is_taken[axis] = true;
        resampling->sources[axis] = source;
        resampling->maps[axis] = (struct axis_map){.in_length = in->shape[source + 1],
                                                   .out_length = warp->shape[axis],
                                                   .filter = warp->filter,
                                                   .edge = warp->edge,
                                                   .offset = offset,
                                                   .step = row[axis],
                                                   .is_cut = warp->is_cut};
        /* An interpolant passes through the elements, so whole indices need no wide filter. */
        if (filter_is_interpolant(warp->filter) && offset == rint(offset) &&
            row[axis] == rint(row[axis]))
            resampling->maps[axis].filter = CORELANE_FILTER_LINEAR;
    }
    return true;
}

bool warp_separate(const struct warp *warp, const corelane_view *in,
                   struct resampling *resampling) {
    if (warp->bend.displace || warp->filter == CORELANE_FILTER_VOTE)
        return false;
    return separate(warp, in, -1, resampling) || (warp->filter == CORELANE_FILTER_LINEAR &&
                                                  separate(warp, in, plane_axis(in), resampling));
}
