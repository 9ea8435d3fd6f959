#include "kernels/layout/region.h"

enum { SPATIAL_BORDER, PADDING };

static const corelane_arg_info params[] = {
    [SPATIAL_BORDER] = {"spatial_border", CORELANE_ARG_INTEGERS, NULL,
                        "How much to add: one number for all sides, one for each spatial axis, or "
                        "two for each, before and after.",
                        NULL, CORELANE_ARG_BARE | CORELANE_ARG_RANGE, 0, LAYOUT_MAX_LENGTH},
    [PADDING] = PAD_PARAMS,
    {NULL},
};

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    const corelane_arg *border = step->args[SPATIAL_BORDER];
    TRY(axes_require(in, 1, err));
    size_t axes = (size_t)in->ndim - 1, sides = 2 * axes;
    if (border->count != 1 && border->count != axes && border->count != sides)
        return fail(err, CORELANE_INVALID,
                    "spatial_border has %zu values, but an input of shape %s takes 1, %zu or %zu",
                    border->count, shape_text(in->ndim, in->shape).text, axes, sides);
    corelane_box box = box_whole(in);
    for (size_t i = 0; i < axes; i++) {
        box.begin[i + 1] -= (int64_t)border->numbers[2 * i * border->count / sides];
        box.end[i + 1] += (int64_t)border->numbers[(2 * i + 1) * border->count / sides];
    }
    return region_plan(step, &box, step->args + PADDING, err);
}

const corelane_operation op_border_pad = {
    .size = sizeof(corelane_operation),
    .name = "border_pad",
    .help = "Adds a border of a given width.",
    .kind = CORELANE_OP_SPATIAL,
    .params = params,
    .plan = plan,
};
