#include "kernels/spatial/regrid.h"

#include <math.h>
#include <stdlib.h>

#include "kernels/pointwise/stage.h"
#include "kernels/spatial/resample.h"
#include "kernels/spatial/warp.h"

/* A file's affine is float32, so a grid that is only rotated appears slightly sheared. Leaving out
 * a shear that moves no sample by more than this share of an element makes the work separable. */
#define NEGLIGIBLE_SHIFT 5e-5
#define MAP_MAX_VALUE 1e12

corelane_status regrid_check_input(const corelane_view *view, const char *name,
                                   corelane_error *err) {
    if (!view->has_affine)
        return fail(err, CORELANE_INVALID,
                    "%s has no affine; load it from a NIfTI file, or give the array one", name);
    return spatial_check_input(view, err);
}

static bool is_own_grid(const corelane_view *in, struct matrix map, const int64_t *shape,
                        double tolerance) {
    for (int i = 0; i < in->ndim - 1; i++) {
        if (shape[i] != in->shape[i + 1])
            return false;
        for (int j = 0; j < 4; j++)
            if (!(fabs(map.at[i][j] - (i == j)) <= tolerance))
                return false;
    }
    return true;
}

bool regrid_is_needless(const corelane_view *in, struct matrix map, const int64_t *shape) {
    return is_own_grid(in, map, shape, GRID_TOLERANCE);
}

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

/* Succeeds if each axis of the input follows just one axis of the output, apart from a shift that
 * is the same throughout each plane. */
static bool separate(const corelane_view *in, const struct warp *warp,
                     struct resampling *resampling) {
    int axes = in->ndim - 1, across = plane_axis(in);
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
                resampling->leans[axis] = row[j];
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
                                                   .step = row[axis]};
    }
    return true;
}

corelane_status regrid_plan(corelane_call *call, struct matrix map, const int64_t *shape,
                            corelane_error *err) {
    const corelane_view *in = call->inputs[0];
    struct warp warp = {.map = map, .edge = sampling_edge(call->args[REGRID_PADDING])};
    TRY(sampling_filter(call, call->args[REGRID_MODE], call->args[REGRID_BLEND_LABELS]->flag,
                        FILTER_LINEAR, FILTER_NEAREST, &warp.filter, err));
    warp.dtype = sampling_dtype(call, call->args[REGRID_DTYPE], warp.filter);
    for (int i = 0; i < in->ndim - 1; i++) {
        warp.shape[i] = shape[i];
        for (int j = 0; j < 4; j++)
            if (!(fabs(map.at[i][j]) <= MAP_MAX_VALUE))
                return fail(err, CORELANE_INVALID,
                            "the map between the grids holds %g, but the limit is %g", map.at[i][j],
                            MAP_MAX_VALUE);
    }
    /* A cast truncates where a blend rounds, so it cannot stand in for one that gives integers. */
    bool rounds =
        filter_blends(warp.filter) && dtype_is_float(in->dtype) && !dtype_is_float(warp.dtype);
    struct resampling resampling;
    if (is_own_grid(in, map, shape, 0) && !rounds)
        TRY(stage_add_cast(call, warp.dtype, err));
    else if (separate(in, &warp, &resampling))
        TRY(resample_plan(call, &resampling, NULL, err));
    else
        TRY(warp_plan(call, &warp, err));
    call->outputs[0]->is_label = sampling_gives_label(call, warp.filter);
    if (in->has_affine)
        matrix_to_view(matrix_product(matrix_of_view(in), map), call->outputs[0]);
    return CORELANE_OK;
}

corelane_status regrid_run(corelane_call *call, corelane_error *err) {
    const struct outlet_plan *plan = call->state;
    return plan->is_warp ? warp_run(call, err) : resample_run(call, err);
}

/* Turns the axis after `about` towards the one after that. */
static struct matrix rotation(int about, double radians) {
    struct matrix turn = matrix_identity();
    int a = (about + 1) % 3, b = (about + 2) % 3;
    turn.at[a][a] = turn.at[b][b] = cos(radians);
    turn.at[b][a] = sin(radians);
    turn.at[a][b] = -turn.at[b][a];
    return turn;
}

corelane_status regrid_add_part(struct matrix *map, int axes, enum part part, const double *values,
                                size_t count, bool ignores_extra, const char *name,
                                corelane_error *err) {
    int pairs = axes * (axes - 1);
    int most = part == PART_ROTATE ? pairs / 2 : part == PART_SHEAR ? pairs : axes;
    if (count > (size_t)most && !ignores_extra)
        return fail(err, CORELANE_INVALID, "%s has %zu values, but %d spatial %s at most %d", name,
                    count, axes, axes == 1 ? "axis takes" : "axes take", most);
    struct matrix factor = matrix_identity();
    for (int i = 0; i < min_i64((int64_t)count, most); i++) {
        if (part == PART_ROTATE) {
            factor = matrix_product(factor, rotation(axes == 2 ? 2 : i, values[i]));
        } else if (part == PART_SHEAR) {
            int row = i / (axes - 1), column = i % (axes - 1);
            factor.at[row][column + (column >= row)] = values[i];
        } else {
            factor.at[i][part == PART_SCALE ? i : 3] = values[i];
        }
    }
    *map = matrix_product(*map, factor);
    return CORELANE_OK;
}

corelane_status regrid_plan_centred(corelane_call *call, struct matrix map,
                                    const corelane_arg *spatial_size, corelane_error *err) {
    const corelane_view *in = call->inputs[0];
    int64_t shape[SPATIAL_MAX_AXES];
    TRY(sampling_shape(call, spatial_size, shape, err));
    struct matrix to_centre = matrix_identity();
    for (int i = 0; i < in->ndim - 1; i++) {
        to_centre.at[i][3] = -(double)(shape[i] - 1) / 2;
        map.at[i][3] += (double)(in->shape[i + 1] - 1) / 2;
    }
    return regrid_plan(call, matrix_product(map, to_centre), shape, err);
}
