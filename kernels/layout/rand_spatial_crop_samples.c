#include "kernels/layout/random_box.h"

enum { NUM_SAMPLES = RANDOM_BOX_SHARED };

static const corelane_arg_info params[] = {
    RANDOM_BOX_PARAMS,
    [NUM_SAMPLES] = NUM_SAMPLES_PARAM,
    {NULL},
};

static corelane_status plan(corelane_step *step, corelane_error *err) {
    if (step->patch < 0)
        return corelane_step_patches(step, (int32_t)step->args[NUM_SAMPLES]->integer, err);
    return random_box_plan(step, err);
}

const corelane_operation op_rand_spatial_crop_samples = {
    .size = sizeof(corelane_operation),
    .name = "rand_spatial_crop_samples",
    .help = "Cuts several patches, each as rand_spatial_crop does. Later steps draw once for each "
            "patch.",
    .kind = CORELANE_OP_SPATIAL,
    .flags = CORELANE_OPERATION_ONE_GRID | CORELANE_OPERATION_RANDOM,
    .params = params,
    .plan = plan,
};
