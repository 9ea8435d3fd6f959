#include "kernels/spatial/regrid.h"

enum { RANGE_X = REGRID_SHARED, RANGE_Y, RANGE_Z, PROB, KEEP_SIZE, ALIGN_CORNERS };

static const corelane_arg_info params[] = {
    REGRID_SHARED_PARAMS("border"),
    [RANGE_X] = {"range_x", CORELANE_ARG_NUMBERS, "0",
                 "The angle in 2-D, or about the first axis in 3-D, in radians: [low, high], or a "
                 "number x for [-x, x].",
                 NULL, CORELANE_ARG_BARE},
    [RANGE_Y] = {"range_y", CORELANE_ARG_NUMBERS, "0", "The same about the second axis, in 3-D."},
    [RANGE_Z] = {"range_z", CORELANE_ARG_NUMBERS, "0", "The same about the third."},
    [PROB] = PROB_PARAM("The probability of rotating."),
    [KEEP_SIZE] = {"keep_size", CORELANE_ARG_BOOL, "true",
                   "Keep the input's lengths, rather than grow to hold its corners."},
    [ALIGN_CORNERS] = REGRID_ALIGN_PARAM,
    {NULL},
};

static corelane_status check(corelane_step *step, corelane_error *err) {
    for (int i = RANGE_X; i <= RANGE_Z; i++)
        TRY(arg_check_range(step->args[i], params[i].name, true, err));
    return CORELANE_OK;
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    double angles[SPATIAL_MAX_AXES] = {0};
    if (!draw_skip(step, step->args[PROB]))
        for (int i = 0; i < SPATIAL_MAX_AXES; i++)
            angles[i] = draw_in_range(step, step->args[RANGE_X + i]);
    return regrid_plan_rotation(step, angles, step->args[KEEP_SIZE]->flag,
                                step->args[ALIGN_CORNERS], err);
}

const corelane_operation op_rand_rotate = {
    .size = sizeof(corelane_operation),
    .name = "rand_rotate",
    .help = "Rotates as rotate does, by angles drawn evenly from ranges. The output has the same "
            "type whether or not it rotates.",
    .kind = CORELANE_OP_SPATIAL,
    .flags = CORELANE_OPERATION_ONE_GRID | CORELANE_OPERATION_RANDOM,
    .params = params,
    .check = check,
    .plan = plan,
};
