#include "kernels/layout/dims.h"

enum { INDICES, UPDATE_META, AXES };

static const corelane_arg_info params[] = {
    [INDICES] = {"indices", CORELANE_ARG_INTEGERS, "null",
                 "The input's axes in their new order. " DIM_HELP " Default: the reverse.", NULL,
                 CORELANE_ARG_BARE | DIM_RANGE},
    [UPDATE_META] =
        {"update_meta", CORELANE_ARG_BOOL, "true",
         "The affine follows, if the channels stay first. With false it stays as it is, "
         "as in MONAI."},
    [AXES] = {"axes", CORELANE_ARG_INTEGERS, "null", "NumPy's name for `indices`.", NULL,
              DIM_RANGE},
    {NULL},
};

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    if (step->args[INDICES]->is_set && step->args[AXES]->is_set)
        return fail(err, CORELANE_INVALID, "give indices or axes, and not both");
    int given = step->args[AXES]->is_set ? AXES : INDICES;
    const corelane_arg *indices = step->args[given];
    const char *name = params[given].name;
    if (indices->is_set && indices->count != (size_t)in->ndim)
        return fail(err, CORELANE_INVALID, "%s has %zu values, but the shape is %s", name,
                    indices->count, shape_text(in->ndim, in->shape).text);
    corelane_map map;
    corelane_map_init(&map, sizeof map, step);
    for (int place = 0; place < in->ndim; place++) {
        int axis = in->ndim - 1 - place, now = 0;
        if (indices->is_set)
            TRY(dims_read(in, (int64_t)indices->numbers[place], name, &axis, err));
        while (map.matrix[axis][now] == 0)
            now++;
        if (now < place)
            return fail(err, CORELANE_INVALID, "%s has the axis %d twice", name, axis);
        corelane_map_swap(&map, place, now);
    }
    if (!step->args[UPDATE_META]->flag)
        dims_keep_affine(&map, in);
    return corelane_step_map(step, &map, err);
}

const corelane_operation op_transpose = {
    .size = sizeof(corelane_operation),
    .name = "transpose",
    .help = "Reorders the axes, the channels among them.",
    .kind = CORELANE_OP_SPATIAL,
    .flags = DIMS_FLAGS,
    .params = params,
    .plan = plan,
};
