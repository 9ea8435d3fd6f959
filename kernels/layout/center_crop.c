#include <math.h>

#include "kernels/layout/region.h"

enum { SIZE };

static const corelane_arg_info params[] = {
    [SIZE] = {"size", CORELANE_ARG_INTEGERS, NULL, "The height and width, or one number for both.",
              NULL, CORELANE_ARG_BARE | CORELANE_ARG_RANGE, 1, LAYOUT_MAX_LENGTH},
    {NULL},
};

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    double size[2];
    TRY(axes_require(in, 2, err));
    TRY(arg_per_axis(step->args[SIZE], "size", 2, size, err));
    axes_warn_of_channels_last(step);
    corelane_box box = box_whole(in);
    for (int i = 0; i < 2; i++) {
        int axis = in->ndim - 2 + i;
        /* torchvision rounds a crop's start half to even, and puts the odd padding at the end. */
        double spare = ((double)in->shape[axis] - size[i]) / 2;
        box.begin[axis] = (int64_t)(spare > 0 ? nearbyint(spare) : spare);
        box.end[axis] = box.begin[axis] + (int64_t)size[i];
    }
    return region_plan(step, &box, NULL, err);
}

const corelane_operation op_center_crop = {
    .size = sizeof(corelane_operation),
    .name = "center_crop",
    .help = "Keeps the middle of a picture, and pads a smaller one with zeros.",
    .kind = CORELANE_OP_SPATIAL,
    .params = params,
    .plan = plan,
};
