#include "kernels/intensity/percentiles.h"
#include "kernels/intensity/range.h"

enum { LOWER, UPPER, B_MIN, B_MAX, CLIP, RELATIVE, CHANNEL_WISE, DTYPE };

static const corelane_arg_info params[] = {
    [LOWER] = {"lower", CORELANE_ARG_NUMBER, NULL, "The percentile that becomes b_min.", NULL,
               CORELANE_ARG_RANGE, 0, 100},
    [UPPER] = {"upper", CORELANE_ARG_NUMBER, NULL, "The percentile that becomes b_max.", NULL,
               CORELANE_ARG_RANGE, 0, 100},
    [B_MIN] = TARGET_RANGE_PARAMS,
    [RELATIVE] = {"relative", CORELANE_ARG_BOOL, "false",
                  "Maps to the same percentiles of [b_min, b_max] rather than to its ends."},
    [CHANNEL_WISE] = CHANNEL_WISE_PARAM,
    [DTYPE] = DTYPE_PARAM,
    {NULL},
};

static corelane_status check(corelane_step *step, corelane_error *err) {
    const corelane_arg *const *args = step->args;
    if (args[RELATIVE]->flag && !(args[B_MIN]->is_set && args[B_MAX]->is_set))
        return fail(err, CORELANE_INVALID, "relative needs both b_min and b_max");
    return target_range_check(target_range_from(&args[B_MIN]), err);
}

static corelane_status find(corelane_step *step, const corelane_box *part,
                            const struct measures *measures, double *constants,
                            corelane_error *err) {
    const double percents[2] = {step->args[LOWER]->number, step->args[UPPER]->number};
    if (!measures->has_percentiles)
        return measure_percentiles(step, part, percents, err);
    const double *ends = measures->percentiles;
    warn_unless_finite(step, ends[1] - ends[0]);
    struct target_range to = target_range_from(&step->args[B_MIN]);
    if (step->args[RELATIVE]->flag) {
        double width = to.high - to.low;
        to.high = to.low + width * percents[1] / 100;
        to.low += width * percents[0] / 100;
    }
    range_constants(ends[0], ends[1], to, constants);
    return CORELANE_OK;
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    struct recipe recipe = {.code = STAGE_RANGE,
                            .dtype = (corelane_dtype)step->args[DTYPE]->integer,
                            .width = RANGE_WIDTH,
                            .is_channel_wise = step->args[CHANNEL_WISE]->flag,
                            .find = find};
    return recipe_plan(step, recipe, err);
}

const corelane_operation op_scale_intensity_range_percentiles = {
    .size = sizeof(corelane_operation),
    .name = "scale_intensity_range_percentiles",
    .help = "Maps the range between two percentiles of the values linearly to [b_min, b_max]. The "
            "percentiles are exact for the values as float32, and NaN if any value is.",
    .kind = CORELANE_OP_INTENSITY,
    .flags = CORELANE_OPERATION_SURVEYS,
    .params = params,
    .state_bytes = sizeof(struct recipe_state),
    .check = check,
    .plan = plan,
};
