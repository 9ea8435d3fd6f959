#include "kernels/intensity/range.h"

enum { MINV, MAXV, FACTOR, CHANNEL_WISE, FLAT_FACTOR, DTYPE };

static const corelane_arg_info params[] = {
    [MINV] = {"minv", CORELANE_ARG_NUMBER, "0", "What the least value becomes."},
    [MAXV] = {"maxv", CORELANE_ARG_NUMBER, "1", "What the greatest value becomes."},
    [FACTOR] = {"factor", CORELANE_ARG_NUMBER, "null", "Multiplies by 1 plus this instead."},
    [CHANNEL_WISE] = CHANNEL_WISE_PARAM,
    [FLAT_FACTOR] = {"flat_factor", CORELANE_ARG_NUMBER, "null",
                     "Multiplies an image whose values are all the same. Default: minv."},
    [DTYPE] = KEY_DTYPE_PARAM,
    {NULL},
};

static corelane_status check(corelane_step *step, corelane_error *err) {
    if (step->args[FACTOR]->is_set && (step->args[MINV]->is_given || step->args[MAXV]->is_given))
        return fail(err, CORELANE_INVALID, "give either factor, or minv and maxv");
    return CORELANE_OK;
}

static corelane_status find(corelane_step *step, const corelane_box *part,
                            const struct measures *measures, double *constants,
                            corelane_error *err) {
    if (measures->count == 0)
        return measure_bounds(step, part, err);
    struct bounds bounds = measures->bounds;
    struct target_range to = {step->args[MINV]->number, step->args[MAXV]->number};
    warn_unless_finite(step, (double)bounds.high - bounds.low);
    if (bounds.low == bounds.high) {
        to = (struct target_range){0, arg_number_or(step->args[FLAT_FACTOR], to.low)};
        bounds = (struct bounds){0, 1};
    }
    range_constants(bounds.low, bounds.high, to, constants);
    return CORELANE_OK;
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    corelane_dtype in = step->inputs[0]->dtype, dtype = (corelane_dtype)step->args[DTYPE]->integer;
    if (step->args[FACTOR]->is_set)
        return stage_plan(step, STAGE_SCALE, dtype, &(double){1 + step->args[FACTOR]->number}, 1,
                          err);
    /* MONAI casts first, which matters where that changes a value. */
    if (dtype_common(in, dtype) != dtype) {
        step->continues = true;
        return stage_plan_cast(step, dtype, err);
    }
    struct recipe recipe = {STAGE_RANGE, dtype, RANGE_WIDTH, step->args[CHANNEL_WISE]->flag, find};
    return recipe_plan(step, recipe, err);
}

const corelane_operation op_scale_intensity = {
    .size = sizeof(corelane_operation),
    .name = "scale_intensity",
    .help = "Casts to `dtype`, and maps the range of the values linearly to [minv, maxv]. That "
            "range is measured in float32.",
    .kind = CORELANE_OP_INTENSITY,
    .flags = CORELANE_OPERATION_SURVEYS,
    .params = params,
    .state_bytes = sizeof(struct recipe_state),
    .check = check,
    .plan = plan,
};
