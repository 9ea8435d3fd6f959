#include "kernels/layout/random_box.h"

static const corelane_arg_info params[] = {RANDOM_BOX_PARAMS, {NULL}};

const corelane_operation op_rand_spatial_crop = {
    .size = sizeof(corelane_operation),
    .name = "rand_spatial_crop",
    .help = "Keeps a box at a random place, and of a random size on request. An axis that is "
            "already short enough stays as it is.",
    .kind = CORELANE_OP_SPATIAL,
    .flags = CORELANE_OPERATION_ONE_GRID | CORELANE_OPERATION_RANDOM,
    .params = params,
    .plan = random_box_plan,
};
