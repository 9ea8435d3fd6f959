#include "kernels/layout/region.h"

enum { SPATIAL_SIZE, METHOD, PADDING };

static const corelane_arg_info params[] = {
    [SPATIAL_SIZE] = {"spatial_size", CORELANE_ARG_INTEGERS, NULL,
                      "The new length, for all spatial axes or for each; -1 leaves an axis alone.",
                      NULL, BARE_LENGTH_RANGE},
    [METHOD] = PAD_METHOD_PARAM,
    [PADDING] = PAD_PARAMS,
    {NULL},
};

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    int64_t lengths[CORELANE_MAX_DIMS];
    TRY(axes_lengths(in, step->args[SPATIAL_SIZE], "spatial_size", lengths, err));
    corelane_box box = box_whole(in);
    for (int axis = 1; axis < in->ndim; axis++)
        region_centre(&box, axis, in->shape[axis], lengths[axis], step->args[METHOD]->integer);
    return region_plan(step, &box, step->args + PADDING, err);
}

const corelane_operation op_resize_with_pad_or_crop = {
    .size = sizeof(corelane_operation),
    .name = "resize_with_pad_or_crop",
    .help = "Reaches a given size without resampling: keeps the middle of a longer axis and pads a "
            "shorter one.",
    .kind = CORELANE_OP_SPATIAL,
    .params = params,
    .plan = plan,
};
