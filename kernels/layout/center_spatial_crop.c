#include "kernels/layout/region.h"

enum { ROI_SIZE };

static const corelane_arg_info params[] = {
    [ROI_SIZE] = {"roi_size", CORELANE_ARG_INTEGERS, NULL,
                  "The length to keep, for all spatial axes or for each; -1 keeps an axis whole.",
                  NULL, BARE_LENGTH_RANGE},
    {NULL},
};

static corelane_status plan(corelane_call *call, corelane_error *err) {
    const corelane_view *in = call->inputs[0];
    int64_t lengths[CORELANE_MAX_DIMS];
    TRY(axes_lengths(in, call->args[ROI_SIZE], "roi_size", lengths, err));
    struct box box = region_whole(in);
    for (int axis = 1; axis < in->ndim; axis++)
        if (lengths[axis] < in->shape[axis])
            region_centre(&box, axis, in->shape[axis], lengths[axis], METHOD_SYMMETRIC);
    return region_plan(call, &box, NULL, err);
}

const corelane_op op_center_spatial_crop = {
    .name = "center_spatial_crop",
    .help = "Keeps the middle of the input. An axis that is already short enough stays as it is.",
    .kind = CORELANE_OP_SPATIAL,
    .flags = CORELANE_OP_LAZY,
    .params = params,
    .plan = plan,
};
