#include "kernels/intensity/recipe.h"

enum { OFFSETS, PROB, CHANNEL_WISE };

static const corelane_arg_info params[] = {
    [OFFSETS] = {"offsets", CORELANE_ARG_NUMBERS, NULL,
                 "The range of the offset: a pair, or d for [-d, d].", NULL, CORELANE_ARG_BARE},
    [PROB] = PROB_PARAM,
    [CHANNEL_WISE] = CHANNEL_WISE_PARAM,
    {NULL},
};

static corelane_status check(corelane_step *step, corelane_error *err) {
    return arg_check_range(step->args[OFFSETS], "offsets", true, err);
}

static corelane_status find(corelane_step *step, const corelane_box *part,
                            const struct measures *measures, double *constants,
                            corelane_error *err) {
    (void)part, (void)measures, (void)err;
    constants[0] = draw_in_interval(step, step->args[OFFSETS]);
    return CORELANE_OK;
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    struct recipe recipe = {.code = STAGE_SHIFT,
                            .dtype = CORELANE_FLOAT32,
                            .width = 1,
                            .is_channel_wise = step->args[CHANNEL_WISE]->flag,
                            .find = find};
    if (draw_skip(step, step->args[PROB]))
        return stage_plan_cast(step, recipe.dtype, err);
    return recipe_plan(step, recipe, err);
}

const corelane_operation op_rand_shift_intensity = {
    .size = sizeof(corelane_operation),
    .name = "rand_shift_intensity",
    .help = "Adds a random offset. The result is always float32, where MONAI cuts it back to an "
            "integer input's type.",
    .kind = CORELANE_OP_INTENSITY,
    .flags = CORELANE_OPERATION_RANDOM,
    .params = params,
    .state_bytes = sizeof(struct recipe_state),
    .check = check,
    .plan = plan,
};
