#include "kernels/layout/region.h"

enum { ROI_SIZE };

static const corelane_arg_info params[] = {
    [ROI_SIZE] = {"roi_size", CORELANE_ARG_INTEGERS, NULL,
                  "The length to keep, for all spatial axes or for each; -1 keeps an axis whole.",
                  NULL, BARE_LENGTH_RANGE},
    {NULL},
};

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    int64_t lengths[CORELANE_MAX_DIMS];
    TRY(axes_lengths(in, step->args[ROI_SIZE], "roi_size", lengths, err));
    corelane_box box = box_whole(in);
    for (int axis = 1; axis < in->ndim; axis++)
        if (lengths[axis] < in->shape[axis])
            region_centre(&box, axis, in->shape[axis], lengths[axis], METHOD_SYMMETRIC);
    return region_plan(step, &box, NULL, err);
}

const corelane_operation op_center_spatial_crop = {
    .size = sizeof(corelane_operation),
    .name = "center_spatial_crop",
    .help = "Keeps the middle of the input. An axis that is already short enough stays as it is.",
    .kind = CORELANE_OP_SPATIAL,
    .params = params,
    .plan = plan,
};
