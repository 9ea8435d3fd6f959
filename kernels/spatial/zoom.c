#include "kernels/spatial/stretch.h"

enum { ZOOM = ZOOM_SHARED };

static const corelane_arg_info params[] = {
    ZOOM_SHARED_PARAMS,
    [ZOOM] = {"zoom", CORELANE_ARG_NUMBERS, NULL,
              "One factor, or one for each spatial axis. A length n becomes floor(n * zoom).", NULL,
              CORELANE_ARG_BARE | CORELANE_ARG_POSITIVE},
    {NULL},
};

static corelane_status plan(corelane_step *step, corelane_error *err) {
    double factors[SPATIAL_MAX_AXES];
    TRY(spatial_check_input(step->inputs[0], err));
    TRY(arg_per_axis(step->args[ZOOM], "zoom", step->inputs[0]->ndim - 1, factors, err));
    return stretch_plan_zoom(step, factors, err);
}

const corelane_operation op_zoom = {
    .size = sizeof(corelane_operation),
    .name = "zoom",
    .help = "Enlarges or shrinks one to three spatial axes by a factor. Unless keep_size is off, "
            "the result is cropped or padded back to the input's size.",
    .kind = CORELANE_OP_SPATIAL,
    .params = params,
    .plan = plan,
};
