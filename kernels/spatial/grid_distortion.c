#include "kernels/spatial/distortion.h"

enum { DISTORT_STEPS = DISTORTION_SHARED };

static const corelane_arg_info params[] = {
    DISTORTION_SHARED_PARAMS(NULL),
    [DISTORT_STEPS] = {"distort_steps", CORELANE_ARG_NESTED, NULL,
                       "For each spatial axis, a list of num_cells + 1 factors: how far each cell "
                       "reaches in the input, as a multiple of its own length.",
                       NULL, CORELANE_ARG_RANGE, -1e3, 1e3},
    {NULL},
};

static double stretch_of(corelane_step *step, int axis, int64_t cell) {
    return step->args[DISTORT_STEPS]->items[axis]->numbers[cell];
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const corelane_arg *steps = step->args[DISTORT_STEPS];
    size_t axes = (size_t)step->inputs[0]->ndim - 1;
    double cells[SPATIAL_MAX_AXES];
    TRY(distortion_cells(step, cells, err));
    if (!steps->is_list || steps->count != axes)
        return fail(err, CORELANE_INVALID,
                    "distort_steps needs a list for each of the %zu spatial axes", axes);
    for (size_t axis = 0; axis < axes; axis++)
        if ((double)steps->items[axis]->count <= cells[axis])
            return fail(
                err, CORELANE_INVALID,
                "distort_steps has %zu factors for spatial axis %zu, but its %.0f cells need %.0f",
                steps->items[axis]->count, axis, cells[axis], cells[axis] + 1);
    return distortion_plan(step, stretch_of, err);
}

const corelane_operation op_grid_distortion = {
    .size = sizeof(corelane_operation),
    .name = "grid_distortion",
    .help = "Cuts each axis into cells, and stretches or squeezes each cell. The affine stays the "
            "input's. There is no way back.",
    .kind = CORELANE_OP_SPATIAL,
    .params = params,
    .plan = plan,
};
