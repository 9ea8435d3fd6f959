#include "kernels/spatial/distortion.h"

enum { PROB = DISTORTION_SHARED, DISTORT_LIMIT };

static const corelane_arg_info params[] = {
    DISTORTION_SHARED_PARAMS("5"),
    [PROB] = PROB_PARAM("The probability of distorting."),
    [DISTORT_LIMIT] =
        {"distort_limit", CORELANE_ARG_NUMBERS, "0.03",
         "Each cell's factor is 1 plus a draw from [low, high], or from [-x, x] for a number x.",
         NULL, CORELANE_ARG_RANGE, -1e3, 1e3},
    {NULL},
};

static corelane_status check(corelane_step *step, corelane_error *err) {
    return arg_check_range(step->args[DISTORT_LIMIT], "distort_limit", true, err);
}

static double stretch_of(corelane_step *step, int axis, int64_t cell) {
    (void)axis, (void)cell;
    return 1 + draw_in_range(step, step->args[DISTORT_LIMIT]);
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    return distortion_plan(step, draw_skip(step, step->args[PROB]) ? NULL : stretch_of, err);
}

const corelane_operation op_rand_grid_distortion = {
    .size = sizeof(corelane_operation),
    .name = "rand_grid_distortion",
    .help = "Distorts as grid_distortion does, with random factors. The output has the same type "
            "whether or not it distorts.",
    .kind = CORELANE_OP_SPATIAL,
    .flags =
        CORELANE_OPERATION_ONE_GRID | CORELANE_OPERATION_RANDOM | CORELANE_OPERATION_NEVER_LAZY,
    .params = params,
    .check = check,
    .plan = plan,
};
