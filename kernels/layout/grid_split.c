#include <string.h>

#include "kernels/layout/region.h"

enum { GRID, SIZE, NOMINAL_AFFINE };

static const corelane_arg_info params[] = {
    [GRID] = {"grid", CORELANE_ARG_INTEGERS, "[2, 2]",
              "The number of patches along each of the first spatial axes. Any others stay whole.",
              NULL, CORELANE_ARG_BARE | CORELANE_ARG_RANGE, 1, REGION_MAX_PATCHES},
    [SIZE] = {"size", CORELANE_ARG_INTEGERS, "null",
              "A patch's length, for all those axes or for each; -1 means the axis's length "
              "divided by `grid`, which is the default. A list of lists has one for each key.",
              NULL, CORELANE_ARG_PER_KEY | LENGTH_RANGE},
    [NOMINAL_AFFINE] = {"nominal_affine", CORELANE_ARG_BOOL, "false",
                        "Give every patch the input's affine, as MONAI does, and not its own."},
    {NULL},
};

static double count_patches(const corelane_arg *grid) {
    double count = 1;
    for (size_t i = 0; i < grid->count; i++)
        count *= grid->numbers[i];
    return count;
}

static corelane_status check(corelane_step *step, corelane_error *err) {
    const corelane_arg *grid = step->args[GRID];
    if (grid->count >= CORELANE_MAX_DIMS || count_patches(grid) > REGION_MAX_PATCHES)
        return fail(err, CORELANE_INVALID,
                    "grid gives %.0f patches along %zu axes, but the limits are %d patches and 1 "
                    "to %d axes",
                    count_patches(grid), grid->count, REGION_MAX_PATCHES, CORELANE_MAX_DIMS - 1);
    return CORELANE_OK;
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    const corelane_arg *grid = step->args[GRID];
    double sizes[CORELANE_MAX_DIMS] = {0};
    TRY(axes_require(in, (int)grid->count, err));
    if (step->args[SIZE]->is_set)
        TRY(arg_per_axis(step->args[SIZE], "size", (int)grid->count, sizes + 1, err));
    if (step->patch < 0)
        return corelane_step_patches(step, (int32_t)count_patches(grid), err);
    corelane_map map;
    corelane_map_init(&map, sizeof map, step);
    int64_t place = step->patch;
    for (int axis = (int)grid->count; axis >= 1; axis--) {
        int64_t count = (int64_t)grid->numbers[axis - 1], available = in->shape[axis];
        int64_t length = sizes[axis] > 0 ? (int64_t)sizes[axis] : available / count;
        if (length < 1 || length > available)
            return fail(err, CORELANE_INVALID,
                        "spatial axis %d has length %" PRId64 ", which gives no %" PRId64
                        " patches of length %" PRId64,
                        axis - 1, available, count, max_i64(length, 1));
        int64_t start = place % count * ((available - length) / max_i64(count - 1, 1));
        corelane_map_crop(&map, axis, start, length);
        place /= count;
    }
    map.has_affine = in->has_affine && step->args[NOMINAL_AFFINE]->flag;
    memcpy(map.affine, in->affine, sizeof map.affine);
    return corelane_step_map(step, &map, err);
}

const corelane_operation op_grid_split = {
    .size = sizeof(corelane_operation),
    .name = "grid_split",
    .help = "Cuts a grid of patches that are spread evenly from one end to the other, the last "
            "axis changing fastest. They overlap or leave gaps where `size` says so.",
    .kind = CORELANE_OP_SPATIAL,
    .flags = CORELANE_OPERATION_ANY_GRID | CORELANE_OPERATION_NEVER_LAZY,
    .params = params,
    .check = check,
    .plan = plan,
};
