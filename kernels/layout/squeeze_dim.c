#include "kernels/layout/dims.h"

enum { DIM, UPDATE_META };

static const corelane_arg_info params[] = {
    [DIM] = {"dim", CORELANE_ARG_INTEGER, "null",
             "The axis to drop. " DIM_HELP " Default: all of one element, and the affine stays.",
             NULL, CORELANE_ARG_BARE | DIM_RANGE},
    [UPDATE_META] = UPDATE_META_PARAM,
    {NULL},
};

/* As in MONAI, the world loses an axis too. The last row and column of the three take its place. */
static void drop_from_affine(const corelane_view *in, int dropped, corelane_map *map) {
    for (int i = 0; i < 3; i++) {
        const double *row = in->affine[i + (i >= dropped)];
        for (int j = 0; j < 4; j++)
            map->affine[i][j] = i == 2 || j == 2 ? i == j : row[j + (j >= dropped && j < 2)];
    }
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    corelane_map map;
    corelane_map_init(&map, sizeof map, step);
    dims_keep_affine(&map, in);
    if (!step->args[DIM]->is_set) {
        for (int axis = in->ndim - 1; axis >= 0; axis--)
            if (in->shape[axis] == 1)
                dims_drop(&map, axis);
        return corelane_step_map(step, &map, err);
    }
    int axis;
    TRY(dims_read(in, step->args[DIM]->integer, "dim", &axis, err));
    if (in->shape[axis] != 1)
        return fail(err, CORELANE_INVALID, "axis %d must have one element, but the shape is %s",
                    axis, shape_text(in->ndim, in->shape).text);
    dims_drop(&map, axis);
    if (step->args[UPDATE_META]->flag && axis >= 1 && axis <= 3)
        drop_from_affine(in, axis - 1, &map);
    return corelane_step_map(step, &map, err);
}

const corelane_operation op_squeeze_dim = {
    .size = sizeof(corelane_operation),
    .name = "squeeze_dim",
    .help = "Drops an axis of one element. For a spatial axis the affine loses a row and a column, "
            "as in MONAI.",
    .kind = CORELANE_OP_SPATIAL,
    .flags = DIMS_FLAGS,
    .params = params,
    .plan = plan,
};
