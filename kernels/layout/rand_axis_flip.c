#include "kernels/layout/axes.h"

enum { PROB };

static const corelane_arg_info params[] = {
    [PROB] = {"prob", CORELANE_ARG_NUMBER, "0.1", "The probability of flipping.", NULL,
              CORELANE_ARG_BARE | PROBABILITY_RANGE},
    {NULL},
};

/* The state is the axis, which is drawn for the first key. */
static corelane_status plan(corelane_step *step, corelane_error *err) {
    int *axis = step->state;
    TRY(axes_require(step->inputs[0], 1, err));
    if (draw_skip(step, step->args[PROB]))
        return CORELANE_OK;
    if (*axis == 0)
        *axis = 1 + (int)corelane_step_below(step, step->inputs[0]->ndim - 1);
    TRY(axes_require(step->inputs[0], *axis, err));
    corelane_map map;
    corelane_map_init(&map, sizeof map, step);
    corelane_map_flip(&map, *axis);
    return corelane_step_map(step, &map, err);
}

const corelane_operation op_rand_axis_flip = {
    .size = sizeof(corelane_operation),
    .name = "rand_axis_flip",
    .help = "Reverses one spatial axis, which is drawn evenly.",
    .kind = CORELANE_OP_SPATIAL,
    .flags = CORELANE_OPERATION_RANDOM,
    .params = params,
    .plan = plan,
    .state_bytes = sizeof(int),
};
