#include "kernels/intensity/recipe.h"

enum { FACTORS, PROB, CHANNEL_WISE, DTYPE };

static const corelane_arg_info params[] = {
    [FACTORS] = {"factors", CORELANE_ARG_NUMBERS, NULL,
                 "The range of the factor: a pair, or f for [-f, f].", NULL, CORELANE_ARG_BARE},
    [PROB] = PROB_PARAM,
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
    (void)part, (void)measures, (void)err;
    constants[0] = 1 + draw_in_interval(step, step->args[FACTORS]);
    return CORELANE_OK;
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    struct recipe recipe = {.code = STAGE_SCALE,
                            .dtype = (corelane_dtype)step->args[DTYPE]->integer,
                            .width = 1,
                            .is_channel_wise = step->args[CHANNEL_WISE]->flag,
                            .find = find};
    if (draw_skip(step, step->args[PROB]))
        return stage_plan_cast(step, recipe.dtype, err);
    return recipe_plan(step, recipe, err);
}

const corelane_operation op_rand_scale_intensity = {
    .size = sizeof(corelane_operation),
    .name = "rand_scale_intensity",
    .help = "Multiplies by 1 plus a random factor. The result has `dtype` even when the step is "
            "not applied.",
    .kind = CORELANE_OP_INTENSITY,
    .flags = CORELANE_OPERATION_RANDOM,
    .params = params,
    .state_bytes = sizeof(struct recipe_state),
    .check = check,
    .plan = plan,
};
