#include "kernels/spatial/regrid.h"

enum {
    PARTS = REGRID_SHARED,
    AFFINE = PARTS + PART_COUNT,
    SPATIAL_SIZE,
    IGNORE_EXTRA,
    ALIGN_CORNERS
};

static const corelane_arg_info params[] = {
    REGRID_SHARED_PARAMS("reflection"),
    [PARTS + PART_ROTATE] = {"rotate_params", CORELANE_ARG_NUMBERS, "null",
                             "Angles in radians: one in 2-D, or about each axis in turn in 3-D."},
    [PARTS + PART_SHEAR] = {"shear_params", CORELANE_ARG_NUMBERS, "null",
                            "The entries beside the diagonal, row by row: 2 in 2-D, 6 in 3-D."},
    [PARTS + PART_TRANSLATE] = {"translate_params", CORELANE_ARG_NUMBERS, "null",
                                "The shift of the sampled positions along each axis, in elements."},
    [PARTS + PART_SCALE] = {"scale_params", CORELANE_ARG_NUMBERS, "null",
                            "The step between sampled positions along each axis, so a value above "
                            "1 shrinks. One number applies to the first axis only."},
    [AFFINE] = {"affine", CORELANE_ARG_NESTED, "null",
                "The whole map in place of the four parts: 3 rows of 3 in 2-D, or 4 of 4 in 3-D."},
    [SPATIAL_SIZE] = {"spatial_size", CORELANE_ARG_INTEGERS, "null",
                      "The output's lengths, where -1 keeps the input's. Default: the input's."},
    [IGNORE_EXTRA] = IGNORE_EXTRA_PARAM,
    [ALIGN_CORNERS] = REGRID_ALIGN_PARAM,
    {NULL},
};

static corelane_status check(corelane_step *step, corelane_error *err) {
    const corelane_arg *rows = step->args[AFFINE];
    if (!rows->is_set)
        return CORELANE_OK;
    for (int i = PARTS; i < PARTS + PART_COUNT; i++)
        if (step->args[i]->is_set)
            return fail(err, CORELANE_INVALID, "give affine or %s, not both", params[i].name);
    bool is_square = rows->is_list && rows->count >= 2 && rows->count <= 4;
    for (size_t i = 0; is_square && i < rows->count; i++)
        is_square = rows->items[i]->count == rows->count;
    return is_square ? CORELANE_OK
                     : fail(err, CORELANE_INVALID, "affine must be a square of 2, 3 or 4 rows");
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    TRY(spatial_check_input(step->inputs[0], err));
    int axes = step->inputs[0]->ndim - 1;
    struct matrix map = matrix_identity();
    for (enum part part = 0; part < PART_COUNT; part++) {
        const corelane_arg *arg = step->args[PARTS + part];
        if (arg->is_set)
            TRY(regrid_add_part(&map, axes, part, arg->numbers, arg->count,
                                step->args[IGNORE_EXTRA]->flag, params[PARTS + part].name, err));
    }
    /* As in MONAI, a matrix of another size is cut or padded, keeping its last column. */
    const corelane_arg *rows = step->args[AFFINE];
    int given = rows->is_set ? (int)min_i64((int64_t)rows->count - 1, axes) : 0;
    for (int i = 0; i < given; i++) {
        for (int j = 0; j < given; j++)
            map.at[i][j] = rows->items[i]->numbers[j];
        map.at[i][3] = rows->items[i]->numbers[rows->count - 1];
    }
    int64_t shape[SPATIAL_MAX_AXES];
    corelane_map result;
    TRY(sampling_shape(step, step->args[SPATIAL_SIZE], shape, err));
    TRY(regrid_map_centred(step, map, shape, &result, err));
    regrid_align(step, step->args[ALIGN_CORNERS], &result);
    return corelane_step_map(step, &result, err);
}

const corelane_operation op_affine = {
    .size = sizeof(corelane_operation),
    .name = "affine",
    .help = "Rotates, shears, shifts and scales about the centre. The product rotate * shear * "
            "translate * scale takes each output position to the input position that it samples.",
    .kind = CORELANE_OP_SPATIAL,
    .params = params,
    .check = check,
    .plan = plan,
};
