#include "kernels/layout/region.h"

enum { K, METHOD, PADDING };

static const corelane_arg_info params[] = {
    [K] = {"k", CORELANE_ARG_INTEGERS, NULL,
           "The number that must divide the length, for all spatial axes or for each; -1 leaves an "
           "axis alone.",
           NULL, BARE_LENGTH_RANGE},
    [METHOD] = PAD_METHOD_PARAM,
    [PADDING] = PAD_PARAMS,
    {NULL},
};

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    double multiples[CORELANE_MAX_DIMS];
    TRY(axes_require(in, 1, err));
    TRY(arg_per_axis(step->args[K], "k", in->ndim - 1, multiples + 1, err));
    corelane_box box = box_whole(in);
    for (int axis = 1; axis < in->ndim; axis++) {
        uint64_t length =
            round_up((uint64_t)in->shape[axis], (uint64_t)max_i64((int64_t)multiples[axis], 1));
        region_centre(&box, axis, in->shape[axis], (int64_t)length, step->args[METHOD]->integer);
    }
    return region_plan(step, &box, step->args + PADDING, err);
}

const corelane_operation op_divisible_pad = {
    .size = sizeof(corelane_operation),
    .name = "divisible_pad",
    .help = "Pads each spatial axis to the next multiple of k, as a network that halves its input "
            "wants.",
    .kind = CORELANE_OP_SPATIAL,
    .params = params,
    .plan = plan,
};
