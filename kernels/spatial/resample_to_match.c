#include <math.h>

#include "kernels/spatial/regrid.h"

enum { KEY_DST = REGRID_SHARED, ALIGN_CORNERS };

static const corelane_arg_info params[] = {
    REGRID_SHARED_PARAMS("border"),
    [KEY_DST] = {"key_dst", CORELANE_ARG_KEY, NULL,
                 "The key whose shape and affine the result takes.", NULL, CORELANE_ARG_BARE},
    [ALIGN_CORNERS] = REGRID_ALIGN_PARAM,
    {NULL},
};

/* How far the target's voxel centres lie beyond the input's outer faces, in the input's voxels. */
static double overhang(const corelane_view *in, struct matrix map, const int64_t *shape) {
    double furthest = 0;
    for (int i = 0; i < in->ndim - 1; i++) {
        double low = map.at[i][3], high = low;
        for (int j = 0; j < in->ndim - 1; j++) {
            double reach = map.at[i][j] * (double)(shape[j] - 1);
            low += fmin(reach, 0);
            high += fmax(reach, 0);
        }
        furthest = fmax(furthest, fmax(-low, high - (double)(in->shape[i + 1] - 1)) - 0.5);
    }
    return furthest;
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const corelane_view *in = step->inputs[0], *model = step->args[KEY_DST]->tensor;
    TRY(regrid_check_input(in, "the input", err));
    if (model->ndim != in->ndim)
        return fail(err, CORELANE_INVALID,
                    "the input has shape %s, but the grid to match has another number of axes: %s",
                    shape_text(in->ndim, in->shape).text,
                    shape_text(model->ndim, model->shape).text);
    TRY(regrid_check_input(model, "the grid to match", err));

    /* Least squares, which is the plain inverse in 3-D and also serves a slice that lies aslant. */
    int axes = in->ndim - 1;
    struct matrix from = matrix_of_view(in), to = matrix_of_view(model), inverse;
    to = matrix_scaled(to, unit_ratio(corelane_step_value(step, model)->millimetres,
                                      corelane_step_value(step, in)->millimetres));
    if (!matrix_invert(matrix_project(from, from, axes), &inverse))
        return fail(err, CORELANE_INVALID, "the input's affine is singular or not finite");
    struct matrix map = matrix_product(inverse, matrix_project(from, to, axes));
    if (regrid_is_needless(in, map, model->shape + 1))
        map = matrix_identity();
    double beyond = overhang(in, map, model->shape + 1);
    if (beyond > REGRID_TOLERANCE && !step->args[REGRID_PADDING]->is_given)
        step_warn(step,
                  "the grid to match reaches %.3g voxels outside the input, and the input's edge "
                  "is repeated there; set padding_mode to zeros for an empty surround, or to "
                  "border to keep this",
                  beyond);
    corelane_map result;
    TRY(regrid_map(step, map, model->shape + 1, &result, err));
    result.grid = model;
    regrid_align(step, step->args[ALIGN_CORNERS], &result);
    return corelane_step_map(step, &result, err);
}

const corelane_operation op_resample_to_match = {
    .size = sizeof(corelane_operation),
    .name = "resample_to_match",
    .help =
        "Resamples onto another key's grid, by the two affines. The result has that grid's shape, "
        "which a second spacing can miss by a voxel. Outside the input, the default repeats "
        "its edge, with a warning; a cropped label wants padding_mode zeros.",
    .kind = CORELANE_OP_SPATIAL,
    .flags = CORELANE_OPERATION_ANY_GRID,
    .params = params,
    .plan = plan,
};
