#include <math.h>

#include "kernels/spatial/filtering.h"
#include "kernels/spatial/sampling.h"

enum { ZOOM_RANGE, PROB, CHANNEL_PROB };

static const corelane_arg_info params[] = {
    [ZOOM_RANGE] = {"zoom_range", CORELANE_ARG_NUMBERS, "[0.5, 1]",
                    "[low, high] for the factor that shrinks all axes.", NULL,
                    CORELANE_ARG_BARE | CORELANE_ARG_RANGE, 0.01, 1},
    [PROB] = PROB_PARAM("The probability of applying the step."),
    [CHANNEL_PROB] = CHANNEL_PROB_PARAM,
    {NULL},
};

static corelane_status check(corelane_step *step, corelane_error *err) {
    return arg_check_range(step->args[ZOOM_RANGE], "zoom_range", false, err);
}

static void describe(corelane_step *step, struct axis_map *maps) {
    double zoom = draw_in_range(step, step->args[ZOOM_RANGE]);
    for (struct axis_map *map = maps; map < maps + step->inputs[0]->ndim - 1; map++) {
        int64_t length = max_i64(llrint((double)map->in_length * zoom), 1);
        map->filter = CORELANE_FILTER_LINEAR;
        map->coarse_length = length < map->in_length ? length : 0;
    }
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    return filtering_plan_channels(step, step->args[PROB], step->args[CHANNEL_PROB], describe, err);
}

const corelane_operation op_rand_low_resolution = {
    .size = sizeof(corelane_operation),
    .name = "rand_low_resolution",
    .help = "Shrinks each channel by nearest-exact and enlarges it again linearly, as nnU-Net "
            "does, in one pass. The result is always float32.",
    .kind = CORELANE_OP_INTENSITY,
    .flags = CORELANE_OPERATION_RANDOM,
    .params = params,
    .check = check,
    .plan = plan,
};
