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

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    int64_t least[CORELANE_MAX_DIMS];
    TRY(axes_lengths(in, step->args[SPATIAL_SIZE], "spatial_size", least, err));
    corelane_box box = box_whole(in);
    for (int axis = 1; axis < in->ndim; axis++)
        if (least[axis] > in->shape[axis])
            region_centre(&box, axis, in->shape[axis], least[axis], step->args[METHOD]->integer);
    return region_plan(step, &box, step->args + PADDING, err);
}

const corelane_operation op_spatial_pad = {
    .size = sizeof(corelane_operation),
    .name = "spatial_pad",
    .help = "Pads the spatial axes that are shorter than a given size.",
    .kind = CORELANE_OP_SPATIAL,
    .params = params,
    .plan = plan,
};
