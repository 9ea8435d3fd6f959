#include <math.h>

#include "kernels/spatial/regrid.h"

enum { PIXDIM = REGRID_SHARED, DIAGONAL, MIN_PIXDIM, MAX_PIXDIM, ALIGN_CORNERS };

/* Two positions on the new grid that are this close are one, as in MONAI. */
#define SAME_POSITION 1e-8

static const corelane_arg_info params[] = {
    REGRID_SHARED_PARAMS("border"),
    [PIXDIM] = {"pixdim", CORELANE_ARG_NUMBERS, NULL,
                "The new spacing of each axis, in the affine's units. The last value serves any "
                "further axes, and one that is not above 0 keeps its axis's spacing.",
                NULL, CORELANE_ARG_BARE},
    [DIAGONAL] = {"diagonal", CORELANE_ARG_BOOL, "false",
                  "Also turn the grid so that its axes are the world's."},
    [MIN_PIXDIM] = {"min_pixdim", CORELANE_ARG_NUMBERS, "null",
                    "For each axis in turn: a spacing from this up to pixdim is kept.", NULL,
                    CORELANE_ARG_RANGE, 0, INFINITY},
    [MAX_PIXDIM] = {"max_pixdim", CORELANE_ARG_NUMBERS, "null",
                    "For each axis in turn: a spacing from pixdim up to this is kept.", NULL,
                    CORELANE_ARG_RANGE, 0, INFINITY},
    [ALIGN_CORNERS] = REGRID_ALIGN_PARAM,
    {NULL},
};

static corelane_status check(corelane_step *step, corelane_error *err) {
    for (int i = PIXDIM; i <= MAX_PIXDIM; i++) {
        const corelane_arg *arg = step->args[i];
        if (i != DIAGONAL && arg->is_set && arg->count > SPATIAL_MAX_AXES)
            return fail(err, CORELANE_INVALID, "%s has %zu values, not 1, 2 or 3", params[i].name,
                        arg->count);
    }
    return CORELANE_OK;
}

static double value_or(const corelane_arg *arg, int axis, double fallback) {
    return arg->is_set && (size_t)axis < arg->count ? arg->numbers[axis] : fallback;
}

static double new_spacing(corelane_step *step, int axis, double old) {
    const corelane_arg *pixdim = step->args[PIXDIM];
    double target = value_or(pixdim, axis, pixdim->numbers[pixdim->count - 1]);
    double low = fmin(value_or(step->args[MIN_PIXDIM], axis, target), target);
    double high = fmax(value_or(step->args[MAX_PIXDIM], axis, target), target);
    bool is_kept = target <= 0 || (old >= low - REGRID_TOLERANCE && old <= high + REGRID_TOLERANCE);
    return is_kept ? old : target;
}

/* From an input index to the new grid, apart from its origin. The new axes are the world's, or else
 * the input's made square to each other in turn, which is what the Cholesky factor does. */
static struct matrix to_new_grid(corelane_step *step, const corelane_view *in) {
    int axes = in->ndim - 1;
    struct matrix world = matrix_of_view(in), products = matrix_project(world, world, axes);
    struct matrix map = matrix_identity();
    for (int i = 0; i < axes; i++) {
        for (int j = i; j < axes; j++) {
            double rest = products.at[i][j];
            for (int k = 0; k < i; k++)
                rest -= map.at[k][i] * map.at[k][j];
            map.at[i][j] = j == i ? sqrt(rest) : rest / map.at[i][i];
        }
    }
    for (int i = 0; i < axes; i++) {
        double spacing = new_spacing(step, i, sqrt(products.at[i][i]));
        for (int j = 0; j < axes; j++)
            map.at[i][j] = (step->args[DIAGONAL]->flag ? world.at[i][j] : map.at[i][j]) / spacing;
    }
    return map;
}

/* Finds the input's corner that is lowest along every new axis. A shear can leave none. */
static bool find_lowest_corner(struct matrix forward, const corelane_view *in, double *corner) {
    int axes = in->ndim - 1;
    for (int bits = 0; bits < 1 << axes; bits++) {
        bool is_lowest = true;
        for (int i = 0; i < axes; i++) {
            double above = 0;
            for (int j = 0; j < axes; j++) {
                double reach = forward.at[i][j] * (double)(in->shape[j + 1] - 1);
                above += (bits >> j & 1 ? reach : 0) - fmin(reach, 0);
            }
            is_lowest &= above <= SAME_POSITION;
            corner[i] = bits >> i & 1 ? (double)(in->shape[i + 1] - 1) : 0;
        }
        if (is_lowest)
            return true;
    }
    return false;
}

static corelane_status plan_grid(corelane_step *step, const corelane_view *in, struct matrix *map,
                                 int64_t *shape, corelane_error *err) {
    int axes = in->ndim - 1;
    struct matrix forward = to_new_grid(step, in);
    if (!matrix_invert(forward, map))
        return fail(err, CORELANE_INVALID,
                    "the input's affine is singular, not finite, or out of all scale with pixdim");
    for (int i = 0; i < axes; i++) {
        double length = 1;
        for (int j = 0; j < axes; j++)
            length += fabs(forward.at[i][j]) * (double)(in->shape[j + 1] - 1);
        /* Rounding noise must not move a length off a half, where it goes to the even side. */
        double halves = rint(2 * length) / 2;
        TRY(sampling_length(rint(fabs(length - halves) < 1e-10 ? halves : length), i, &shape[i],
                            err));
    }
    double corner[SPATIAL_MAX_AXES] = {0};
    bool has_corner = find_lowest_corner(forward, in, corner);
    for (int i = 0; i < axes; i++) {
        map->at[i][3] = has_corner ? corner[i] : (double)in->shape[i + 1] / 2;
        for (int j = 0; !has_corner && j < axes; j++)
            map->at[i][3] -= map->at[i][j] * (double)shape[j] / 2;
    }
    return CORELANE_OK;
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    struct matrix map;
    int64_t shape[SPATIAL_MAX_AXES];
    TRY(regrid_check_input(in, "the input", err));
    TRY(plan_grid(step, in, &map, shape, err));
    corelane_map result;
    TRY(regrid_map(step, regrid_is_needless(in, map, shape) ? matrix_identity() : map, shape,
                   &result, err));
    regrid_align(step, step->args[ALIGN_CORNERS], &result);
    return corelane_step_map(step, &result, err);
}

const corelane_operation op_spacing = {
    .size = sizeof(corelane_operation),
    .name = "spacing",
    .help = "Resamples to a new voxel spacing and removes any shear. The input needs an affine. An "
            "axis within 0.001 of its target keeps its spacing.",
    .kind = CORELANE_OP_SPATIAL,
    .params = params,
    .check = check,
    .plan = plan,
};
