#include "kernels/layout/turns.h"

enum { PROB, MAX_K, SPATIAL_AXES };

static const corelane_arg_info params[] = {
    [PROB] = {"prob", CORELANE_ARG_NUMBER, "0.1", "The probability of rotating.", NULL,
              CORELANE_ARG_BARE | PROBABILITY_RANGE},
    [MAX_K] = {"max_k", CORELANE_ARG_INTEGER, "3",
               "The number of quarter turns is drawn evenly from 1 to this.", NULL,
               CORELANE_ARG_POSITIVE},
    [SPATIAL_AXES] = {"spatial_axes", CORELANE_ARG_INTEGERS, "[0, 1]",
                      "The two spatial axes that span the plane of the turn."},
    {NULL},
};

static corelane_status plan(corelane_step *step, corelane_error *err) {
    int64_t turns = 0;
    if (!draw_skip(step, step->args[PROB]))
        turns = 1 + corelane_step_below(step, step->args[MAX_K]->integer);
    return plan_turns(step, step->args[SPATIAL_AXES], turns, err);
}

const corelane_operation op_rand_rotate90 = {
    .size = sizeof(corelane_operation),
    .name = "rand_rotate90",
    .help = "Rotates by a random number of quarter turns in the plane of two spatial axes.",
    .kind = CORELANE_OP_SPATIAL,
    .flags = CORELANE_OPERATION_RANDOM,
    .params = params,
    .plan = plan,
};
