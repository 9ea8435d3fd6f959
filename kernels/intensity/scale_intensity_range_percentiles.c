#include "kernels/intensity/measure.h"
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

static corelane_status check(corelane_call *call, corelane_error *err) {
    const corelane_arg *const *args = call->args;
    if (args[RELATIVE]->flag && !(args[B_MIN]->is_set && args[B_MAX]->is_set))
        return fail(err, CORELANE_INVALID, "relative needs both b_min and b_max");
    return target_range_check(target_range_from(&args[B_MIN]), err);
}

static void find(corelane_call *call, const corelane_view *part, int64_t channel,
                 double *constants) {
    (void)channel;
    const double percents[2] = {call->args[LOWER]->number, call->args[UPPER]->number};
    double ends[2];
    measure_percentiles(part, percents, call->threads, call->scratch, ends);
    warn_unless_finite(call, ends[1] - ends[0]);
    struct target_range to = target_range_from(&call->args[B_MIN]);
    if (call->args[RELATIVE]->flag) {
        double width = to.high - to.low;
        to.high = to.low + width * percents[1] / 100;
        to.low += width * percents[0] / 100;
    }
    range_constants(ends[0], ends[1], to, constants);
}

static struct recipe recipe(const corelane_call *call) {
    return (struct recipe){.code = STAGE_RANGE,
                           .dtype = (corelane_dtype)call->args[DTYPE]->integer,
                           .width = RANGE_WIDTH,
                           .is_channel_wise = call->args[CHANNEL_WISE]->flag,
                           .reads_data = true,
                           .find = find};
}

static corelane_status plan(corelane_call *call, corelane_error *err) {
    call->scratch_bytes = percentiles_scratch_bytes(call->threads);
    return recipe_plan(call, recipe(call), err);
}

static corelane_status survey(corelane_call *call, corelane_error *err) {
    (void)err;
    return recipe_survey(call, recipe(call));
}

static corelane_status run(corelane_call *call, corelane_error *err) {
    (void)err;
    return recipe_run(call, recipe(call));
}

const corelane_op op_scale_intensity_range_percentiles = {
    .name = "scale_intensity_range_percentiles",
    .help = "Maps the range between two percentiles of the values linearly to [b_min, b_max]. The "
            "percentiles are exact for the values as float32, and NaN if any value is.",
    .kind = CORELANE_OP_INTENSITY,
    .flags = CORELANE_OP_LAZY,
    .params = params,
    .check = check,
    .plan = plan,
    .survey = survey,
    .run = run,
};
