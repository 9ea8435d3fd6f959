#include "kernels/spatial/stretch.h"

enum { PROB = ZOOM_SHARED, MIN_ZOOM, MAX_ZOOM };

static const corelane_arg_info params[] = {
    ZOOM_SHARED_PARAMS,
    [PROB] = PROB_PARAM("The probability of zooming."),
    [MIN_ZOOM] = {"min_zoom", CORELANE_ARG_NUMBERS, "0.9",
                  "The smallest factor. One value gives all axes one draw, and a value for each "
                  "axis gives each its own. Of two values for three axes, the first serves two.",
                  NULL, CORELANE_ARG_POSITIVE},
    [MAX_ZOOM] = {"max_zoom", CORELANE_ARG_NUMBERS, "1.1",
                  "The largest factor, with as many values as min_zoom.", NULL,
                  CORELANE_ARG_POSITIVE},
    {NULL},
};

static corelane_status check(corelane_step *step, corelane_error *err) {
    size_t low = step->args[MIN_ZOOM]->count, high = step->args[MAX_ZOOM]->count;
    if (low != high || low > SPATIAL_MAX_AXES)
        return fail(err, CORELANE_INVALID,
                    "min_zoom has %zu values and max_zoom %zu, but both need the same 1, 2 or 3",
                    low, high);
    return CORELANE_OK;
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    TRY(spatial_check_input(step->inputs[0], err));
    const corelane_arg *low = step->args[MIN_ZOOM], *high = step->args[MAX_ZOOM];
    int axes = step->inputs[0]->ndim - 1, count = (int)low->count;
    if (count > axes)
        return fail(err, CORELANE_INVALID, "min_zoom has %d values but the input has %d spatial %s",
                    count, axes, axes == 1 ? "axis" : "axes");
    if (draw_skip(step, step->args[PROB]))
        return stretch_plan_zoom(step, NULL, err);
    /* The last axes get a draw each, and the first ones share the one that is left. */
    double factors[SPATIAL_MAX_AXES] = {0};
    for (int i = 0; i < axes; i++) {
        int range = (int)max_i64(i - (axes - count), 0);
        factors[i] = i > 0 && range == 0
                         ? factors[0]
                         : draw_between(step, low->numbers[range], high->numbers[range]);
    }
    return stretch_plan_zoom(step, factors, err);
}

const corelane_operation op_rand_zoom = {
    .size = sizeof(corelane_operation),
    .name = "rand_zoom",
    .help = "Zooms by a random factor. The output has the same type whether or not it zooms.",
    .kind = CORELANE_OP_SPATIAL,
    .flags = CORELANE_OPERATION_RANDOM,
    .params = params,
    .check = check,
    .plan = plan,
};
