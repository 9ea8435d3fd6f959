#include "kernels/layout/dims.h"

enum { CHANNEL_DIM };

static const corelane_arg_info params[] = {
    [CHANNEL_DIM] = {"channel_dim", CORELANE_ARG_INTEGER, "null",
                     "The axis that holds the channels; -1 is the last. Default: there is none, so "
                     "add one.",
                     NULL, CORELANE_ARG_BARE | CORELANE_ARG_PER_KEY | DIM_RANGE},
    {NULL},
};

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    corelane_map map;
    corelane_map_init(&map, sizeof map, step);
    int axis = 0;
    if (step->args[CHANNEL_DIM]->is_set)
        TRY(dims_read(in, step->args[CHANNEL_DIM]->integer, "channel_dim", &axis, err));
    else if (in->ndim < CORELANE_MAX_DIMS)
        corelane_map_add_axis(&map, 0);
    else
        return fail(err, CORELANE_INVALID, "a tensor has at most %d axes", CORELANE_MAX_DIMS);
    if (axis == 0 && map.ndim == in->ndim)
        return CORELANE_OK;
    for (; axis > 0; axis--)
        corelane_map_swap(&map, axis - 1, axis);
    dims_keep_affine(&map, in);
    map.is_origin = true;
    return corelane_step_map(step, &map, err);
}

const corelane_operation op_ensure_channel_first = {
    .size = sizeof(corelane_operation),
    .name = "ensure_channel_first",
    .help =
        "Puts an array's channels first. The affine stays, and the way back ends at the result. "
        "A file has its channels first once it is loaded.",
    .kind = CORELANE_OP_SPATIAL,
    .flags = DIMS_FLAGS,
    .params = params,
    .plan = plan,
};
