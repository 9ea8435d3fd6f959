#include <math.h>

#include "kernels/spatial/field.h"
#include "kernels/spatial/ranges.h"

enum { SPACING = RANGES_SHARED, MAGNITUDE_RANGE };

static const corelane_arg_info params[] = {
    RANGES_SHARED_PARAMS,
    [SPACING] = {"spacing", CORELANE_ARG_NUMBERS, NULL,
                 "The distance between control points in elements, for both axes or for each.",
                 NULL, CORELANE_ARG_RANGE, 0.5, FIELD_MAX_LENGTH},
    [MAGNITUDE_RANGE] = {"magnitude_range", CORELANE_ARG_NUMBERS, NULL,
                         "[low, high] for the deviation of a control point's move, in elements.",
                         NULL, CORELANE_ARG_RANGE, -1e9, 1e9},
    {NULL},
};

static corelane_status check(corelane_step *step, corelane_error *err) {
    TRY(arg_per_axis(step->args[SPACING], "spacing", 2, (double[2]){0}, err));
    TRY(arg_check_range(step->args[MAGNITUDE_RANGE], "magnitude_range", false, err));
    return ranges_check(step, err);
}

/* MONAI enlarges the control points' positions, and keeps the middle. A bicubic filter does not
 * keep a straight line straight, so the points displace a little even where they have not moved. */
static corelane_status build_axis(corelane_step *step, struct field *field, int axis,
                                  double spacing, corelane_error *err) {
    int64_t length = field->shape[axis];
    double half = (double)(length - 1) / (2 * spacing);
    int64_t points = length % 2 ? 2 * (int64_t)ceil(half) + 3 : 2 * (int64_t)ceil(half + 0.5) + 2;
    int64_t enlarged = (int64_t)((double)points * spacing);
    const struct axis_map map = {points,
                                 length,
                                 CORELANE_FILTER_CUBIC,
                                 CORELANE_EDGE_REPLICATE,
                                 enlarged,
                                 enlarged / 2 - length / 2};
    struct taps *taps = &field->taps[axis];
    void *memory = corelane_step_memory(step, taps_bytes(&map, length));
    if (!memory)
        return fail_memory(err);
    taps_build(taps, &map, (struct interval){0, length}, 0, memory);
    for (int64_t j = 0; j < length; j++) {
        double position = 0;
        for (int32_t t = 0; t < taps->count[j]; t++)
            position += taps->weights[j * taps->stride + t] *
                        (taps->first[j] + t - (double)(points - 1) / 2) * spacing;
        field->shifts[axis][j] = (float)(position - ((double)j - (double)(length - 1) / 2));
    }
    return CORELANE_OK;
}

static corelane_status bend(corelane_step *step, corelane_map *map, corelane_error *err) {
    struct field *field;
    double spacings[2];
    TRY(arg_per_axis(step->args[SPACING], "spacing", 2, spacings, err));
    TRY(field_new(step, map, &field, err));
    TRY(field_add_shifts(step, field, err));
    for (int axis = 0; axis < 2; axis++)
        TRY(build_axis(step, field, axis, spacings[axis], err));
    field_scale_noise(field, draw_in_range(step, step->args[MAGNITUDE_RANGE]));
    field->key = corelane_step_bits(step);
    field_bend(field, map);
    return CORELANE_OK;
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    TRY(spatial_require_axes(step->inputs[0], 2, err));
    return ranges_plan_elastic(step, bend, err);
}

const corelane_operation op_rand_2d_elastic = {
    .size = sizeof(corelane_operation),
    .name = "rand_2d_elastic",
    .help = "Moves a grid of control points by normal draws, and then warps as rand_affine does, "
            "in one resampling. The affine stays the input's, as in MONAI. There is no way back.",
    .kind = CORELANE_OP_SPATIAL,
    .flags =
        CORELANE_OPERATION_ONE_GRID | CORELANE_OPERATION_RANDOM | CORELANE_OPERATION_NEVER_LAZY,
    .params = params,
    .check = check,
    .plan = plan,
};
