#include "kernels/intensity/range.h"

enum { FACTORS, PROB, FIXED_MEAN, PRESERVE_RANGE, CHANNEL_WISE, DTYPE };

static const corelane_arg_info params[] = {
    [FACTORS] = {"factors", CORELANE_ARG_NUMBERS, NULL,
                 "The range of the factor: a pair, or f for [-f, f].", NULL, CORELANE_ARG_BARE},
    [PROB] = PROB_PARAM,
    [FIXED_MEAN] = {"fixed_mean", CORELANE_ARG_BOOL, "true",
                    "Scales about the mean, and not about 0."},
    [PRESERVE_RANGE] = {"preserve_range", CORELANE_ARG_BOOL, "false",
                        "Holds the result to the input's least and greatest value."},
    [CHANNEL_WISE] = CHANNEL_WISE_PARAM,
    [DTYPE] = DTYPE_PARAM,
    {NULL},
};

static corelane_status check(corelane_step *step, corelane_error *err) {
    return arg_check_range(step->args[FACTORS], "factors", true, err);
}

static corelane_status find(corelane_step *step, const corelane_box *part,
                            const struct measures *measures, double *constants,
                            corelane_error *err) {
    bool clips = step->args[PRESERVE_RANGE]->flag;
    if (measures->count == 0)
        return measure_moments_and_bounds(step, part, err);
    double mean = step->args[FIXED_MEAN]->flag ? measures->moments.mean : 0;
    warn_unless_finite(step, mean);
    recipe_skip_draws(step, part);
    constants[0] = constants[3] = mean;
    constants[1] = 1;
    constants[2] = 1 + draw_in_interval(step, step->args[FACTORS]);
    constants[4] = clips ? measures->bounds.low : -INFINITY;
    constants[5] = clips ? measures->bounds.high : INFINITY;
    return CORELANE_OK;
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    struct recipe recipe = {.code = STAGE_RANGE,
                            .dtype = (corelane_dtype)step->args[DTYPE]->integer,
                            .width = RANGE_WIDTH,
                            .is_channel_wise = step->args[CHANNEL_WISE]->flag,
                            .find = find};
    if (draw_skip(step, step->args[PROB]))
        return stage_plan_cast(step, recipe.dtype, err);
    return recipe_plan(step, recipe, err);
}

const corelane_operation op_rand_scale_intensity_fixed_mean = {
    .size = sizeof(corelane_operation),
    .name = "rand_scale_intensity_fixed_mean",
    .help = "Multiplies each value's distance from the mean by 1 plus a random factor, which "
            "changes the contrast. The result has `dtype` even when the step is not applied.",
    .kind = CORELANE_OP_INTENSITY,
    .flags = CORELANE_OPERATION_SURVEYS | CORELANE_OPERATION_RANDOM,
    .params = params,
    .check = check,
    .plan = plan,
    .state_bytes = sizeof(struct recipe_state),
};
