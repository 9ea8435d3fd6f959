#include "kernels/pointwise/arithmetic.h"

enum { REQUIRE_UINT8, KEEP_ALPHA };

static const corelane_arg_info params[] = {
    [REQUIRE_UINT8] = {"require_uint8", CORELANE_ARG_BOOL, "false",
                       "Refuses any type but uint8, since Pillow would cut it down to 8 bits. Also "
                       "refuses a label, such as the indices of a palette."},
    [KEEP_ALPHA] = {"keep_alpha", CORELANE_ARG_BOOL, "false",
                    "A fourth channel stays, as it does in a tensor under torchvision."},
    {NULL},
};

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    if (in->ndim < 2 || in->shape[0] < 1 || in->shape[0] > 4)
        return fail(err, CORELANE_INVALID,
                    "the input has shape %s, but a picture has 1 to 4 channels on its first axis",
                    shape_text(in->ndim, in->shape).text);
    if (step->args[REQUIRE_UINT8]->flag && in->dtype != CORELANE_UINT8)
        return fail(err, CORELANE_INVALID, "the picture is of %s, and not of uint8",
                    corelane_dtype_name(in->dtype));
    if (step->args[REQUIRE_UINT8]->flag && in->is_label)
        return fail(err, CORELANE_INVALID,
                    "the picture is a label, such as the indices of a palette; convert it to RGB "
                    "in Pillow first");
    if (step->args[KEEP_ALPHA]->flag && in->shape[0] == 2)
        return fail(err, CORELANE_INVALID, "keep_alpha needs 1, 3 or 4 channels, not 2");
    if (step->args[KEEP_ALPHA]->flag && in->shape[0] == 4)
        return CORELANE_OK;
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
    .params = params,
    .plan = plan,
};
