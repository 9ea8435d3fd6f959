#include "kernels/pointwise/arithmetic.h"

static corelane_status plan(corelane_call *call, corelane_error *err) {
    const corelane_view *in = call->inputs[0];
    if (in->ndim < 2 || in->shape[0] < 1 || in->shape[0] > 4)
        return fail(err, CORELANE_INVALID,
                    "the input has shape %s, but a picture has 1 to 4 channels on its first axis",
                    shape_text(in->ndim, in->shape).text);
    corelane_view *out = corelane_call_alias(call, 0);
    if (in->shape[0] < 3)
        out->strides[0] = 0;
    out->shape[0] = 3;
    return CORELANE_OK;
}

const corelane_op op_rgb = {
    .name = "rgb",
    .help = "Gives a picture three channels: grey is repeated, and alpha is dropped, as Pillow's "
            "conversion does.",
    .kind = CORELANE_OP_INTENSITY,
    .flags = CORELANE_OP_LAZY,
    .params = no_params,
    .plan = plan,
};
