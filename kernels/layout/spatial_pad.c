#include "kernels/layout/region.h"

enum { SPATIAL_SIZE, METHOD, PADDING };

static const corelane_arg_info params[] = {
    [SPATIAL_SIZE] =
        {"spatial_size", CORELANE_ARG_INTEGERS, NULL,
         "The least length, for all spatial axes or for each; -1 leaves an axis alone.", NULL,
         BARE_LENGTH_RANGE},
    [METHOD] = PAD_METHOD_PARAM,
    [PADDING] = PAD_PARAMS,
    {NULL},
};

static corelane_status plan(corelane_call *call, corelane_error *err) {
    const corelane_view *in = call->inputs[0];
    int64_t least[CORELANE_MAX_DIMS];
    TRY(axes_lengths(in, call->args[SPATIAL_SIZE], "spatial_size", least, err));
    struct box box = region_whole(in);
    for (int axis = 1; axis < in->ndim; axis++)
        if (least[axis] > in->shape[axis])
            region_centre(&box, axis, in->shape[axis], least[axis], call->args[METHOD]->integer);
    return region_plan(call, &box, call->args + PADDING, err);
}

const corelane_op op_spatial_pad = {
    .name = "spatial_pad",
    .help = "Pads the spatial axes that are shorter than a given size.",
    .kind = CORELANE_OP_SPATIAL,
    .flags = CORELANE_OP_LAZY,
    .params = params,
    .plan = plan,
    .run = region_run,
};
