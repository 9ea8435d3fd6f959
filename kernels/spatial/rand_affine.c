#include "kernels/spatial/ranges.h"

enum { PART_PROBS = RANGES_SHARED, ISOTROPIC = PART_PROBS + PART_COUNT };

#define PART_PROB_PARAM(name, help)                                                                \
    { name, CORELANE_ARG_NUMBER, "1", help, NULL, CORELANE_ARG_RANGE, 0, 1 }

static const corelane_arg_info params[] = {
    RANGES_SHARED_PARAMS,
    [PART_PROBS + PART_ROTATE] = PART_PROB_PARAM(
        "rotate_prob", "The probability that a warp has its rotation, whatever else it has."),
    [PART_PROBS + PART_SHEAR] = PART_PROB_PARAM("shear_prob", "The same for its shear."),
    [PART_PROBS + PART_TRANSLATE] = PART_PROB_PARAM("translate_prob", "The same for its shift."),
    [PART_PROBS + PART_SCALE] = PART_PROB_PARAM("scale_prob", "The same for its scaling."),
    [ISOTROPIC] = {"isotropic", CORELANE_ARG_BOOL, "false",
                   "Scale all axes by one draw, from the one range in scale_range."},
    {NULL},
};

static corelane_status check(corelane_step *step, corelane_error *err) {
    const corelane_arg *scales = step->args[RANGES_FIRST + PART_SCALE];
    if (step->args[ISOTROPIC]->flag && (!scales->is_set || (scales->is_list && scales->count != 1)))
        return fail(err, CORELANE_INVALID,
                    "isotropic needs one range in scale_range, such as 0.1 or [[-0.3, 0.4]]");
    return ranges_check(step, err);
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    TRY(spatial_check_input(step->inputs[0], err));
    struct drawn_parts parts = ranges_draw(step);
    if (step->args[ISOTROPIC]->flag) {
        parts.counts[PART_SCALE] = (size_t)step->inputs[0]->ndim - 1;
        parts.values[PART_SCALE][1] = parts.values[PART_SCALE][2] = parts.values[PART_SCALE][0];
    }
    for (enum part part = 0; part < PART_COUNT; part++)
        if (draw_skip(step, step->args[PART_PROBS + part]))
            for (int i = 0; i < PART_MAX_VALUES; i++)
                parts.values[part][i] = part == PART_SCALE;
    corelane_map map;
    TRY(ranges_map(step, &parts, &map, err));
    return corelane_step_map(step, &map, err);
}

const corelane_operation op_rand_affine = {
    .size = sizeof(corelane_operation),
    .name = "rand_affine",
    .help = "Warps as affine does, with parameters drawn evenly from ranges. The output has the "
            "same type whether or not it warps.",
    .kind = CORELANE_OP_SPATIAL,
    .flags = CORELANE_OPERATION_ONE_GRID | CORELANE_OPERATION_RANDOM,
    .params = params,
    .check = check,
    .plan = plan,
};
