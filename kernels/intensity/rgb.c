#include "kernels/pointwise/arithmetic.h"

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    if (in->ndim < 2 || in->shape[0] < 1 || in->shape[0] > 4)
        return fail(err, CORELANE_INVALID,
                    "the input has shape %s, but a picture has 1 to 4 channels on its first axis",
                    shape_text(in->ndim, in->shape).text);
    corelane_map map;
    corelane_map_init(&map, sizeof map, step);
    map.matrix[0][0] = in->shape[0] >= 3;
    map.shape[0] = 3;
    return corelane_step_map(step, &map, err);
}

const corelane_operation op_rgb = {
    .size = sizeof(corelane_operation),
    .name = "rgb",
    .help = "Gives a picture three channels: grey is repeated, and alpha is dropped, as Pillow's "
            "conversion does.",
    .kind = CORELANE_OP_INTENSITY,
    .params = no_params,
    .plan = plan,
};
