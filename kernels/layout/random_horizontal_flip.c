#include "kernels/layout/axes.h"

enum { P };

static const corelane_arg_info params[] = {
    [P] = {"p", CORELANE_ARG_NUMBER, "0.5", "The probability of mirroring.", NULL,
           CORELANE_ARG_BARE | PROBABILITY_RANGE},
    {NULL},
};

static corelane_status plan(corelane_call *call, corelane_error *err) {
    TRY(axes_require(call->inputs[0], 1, err));
    axes_warn_of_channels_last(call);
    const corelane_view *out = corelane_call_alias(call, 0);
    if (corelane_call_uniform(call) < call->args[P]->number)
        alias_flip(call, out->ndim - 1);
    return CORELANE_OK;
}

const corelane_op op_random_horizontal_flip = {
    .name = "random_horizontal_flip",
    .help = "Mirrors a picture from left to right, which reverses its last axis, at random.",
    .kind = CORELANE_OP_SPATIAL,
    .flags = CORELANE_OP_LAZY | CORELANE_OP_RANDOM,
    .params = params,
    .plan = plan,
};
