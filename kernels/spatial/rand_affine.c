#include "kernels/spatial/regrid.h"

enum { RANGES = REGRID_SHARED, PROB = RANGES + PART_COUNT, SPATIAL_SIZE, IGNORE_EXTRA };

static const corelane_arg_info params[] = {
    REGRID_SHARED_PARAMS("reflection"),
    [RANGES + PART_ROTATE] = {"rotate_range", CORELANE_ARG_NESTED, "null",
                              "For each angle of affine's rotate_params, [low, high] or a number x "
                              "for [-x, x]. A lone number applies to the first angle only."},
    [RANGES +
        PART_SHEAR] = {"shear_range", CORELANE_ARG_NESTED, "null", "The same for shear_params."},
    [RANGES + PART_TRANSLATE] = {"translate_range", CORELANE_ARG_NESTED, "null",
                                 "The same for translate_params."},
    [RANGES + PART_SCALE] = {"scale_range", CORELANE_ARG_NESTED, "null",
                             "The same for scale_params, with 1 added to each draw."},
    [PROB] = PROB_PARAM("The probability of warping."),
    [SPATIAL_SIZE] = {"spatial_size", CORELANE_ARG_INTEGERS, "null",
                      "The output's lengths whether or not it warps, where -1 keeps the input's. "
                      "Default: the input's."},
    [IGNORE_EXTRA] = IGNORE_EXTRA_PARAM,
    {NULL},
};

static corelane_status check(corelane_step *step, corelane_error *err) {
    for (int i = RANGES; i < RANGES + PART_COUNT; i++) {
        const corelane_arg *ranges = step->args[i];
        if (!ranges->is_set || !ranges->is_list)
            continue;
        if (ranges->count > PART_MAX_VALUES)
            return fail(err, CORELANE_INVALID, "%s has %zu ranges, but the limit is %d",
                        params[i].name, ranges->count, PART_MAX_VALUES);
        for (size_t k = 0; k < ranges->count; k++)
            if (ranges->items[k]->is_list && ranges->items[k]->count != 2)
                return fail(err, CORELANE_INVALID,
                            "each range of %s must be one number or [low, high]", params[i].name);
    }
    return CORELANE_OK;
}

static double draw_in(corelane_step *step, const corelane_arg *range) {
    return range->is_list ? draw_between(step, range->numbers[0], range->numbers[1])
                          : draw_between(step, -range->number, range->number);
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    TRY(spatial_check_input(step->inputs[0], err));
    int axes = step->inputs[0]->ndim - 1;
    bool is_skipped = draw_skip(step, step->args[PROB]);
    struct matrix map = matrix_identity();
    for (enum part part = 0; part < PART_COUNT; part++) {
        const corelane_arg *ranges = step->args[RANGES + part];
        size_t count = !ranges->is_set ? 0 : ranges->is_list ? ranges->count : 1;
        double values[PART_MAX_VALUES];
        for (size_t i = 0; i < count; i++)
            values[i] =
                draw_in(step, ranges->is_list ? ranges->items[i] : ranges) + (part == PART_SCALE);
        TRY(regrid_add_part(&map, axes, part, values, count, step->args[IGNORE_EXTRA]->flag,
                            params[RANGES + part].name, err));
    }
    return regrid_plan_centred(step, is_skipped ? matrix_identity() : map, step->args[SPATIAL_SIZE],
                               err);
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
