#include "kernels/spatial/regrid.h"

enum { ANGLE = REGRID_SHARED, KEEP_SIZE, ALIGN_CORNERS };

static const corelane_arg_info params[] = {
    REGRID_SHARED_PARAMS("border"),
    [ANGLE] =
        {"angle", CORELANE_ARG_NUMBERS, NULL,
         "In radians: one in 2-D. In 3-D, one for each axis to turn about, or one for all three.",
         NULL, CORELANE_ARG_BARE},
    [KEEP_SIZE] = {"keep_size", CORELANE_ARG_BOOL, "true",
                   "Keep the input's lengths, rather than grow to hold its corners."},
    [ALIGN_CORNERS] = REGRID_ALIGN_PARAM,
    {NULL},
};

static corelane_status plan(corelane_step *step, corelane_error *err) {
    double angles[SPATIAL_MAX_AXES];
    TRY(arg_per_axis(step->args[ANGLE], "angle", step->inputs[0]->ndim == 3 ? 1 : 3, angles, err));
    return regrid_plan_rotation(step, angles, step->args[KEEP_SIZE]->flag,
                                step->args[ALIGN_CORNERS], err);
}

const corelane_operation op_rotate = {
    .size = sizeof(corelane_operation),
    .name = "rotate",
    .help = "Rotates about the centre, as affine does with rotate_params.",
    .kind = CORELANE_OP_SPATIAL,
    .params = params,
    .plan = plan,
};
