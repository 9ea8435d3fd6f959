#include "kernels/intensity/recipe.h"

enum { OFFSETS, PROB, CHANNEL_WISE };

static const corelane_arg_info params[] = {
    [OFFSETS] = {"offsets", CORELANE_ARG_NUMBERS, NULL,
                 "The range of the offset: a pair, or d for [-d, d].", NULL, CORELANE_ARG_BARE},
    [PROB] = PROB_PARAM,
    [CHANNEL_WISE] = CHANNEL_WISE_PARAM,
    {NULL},
};

static corelane_status check(corelane_call *call, corelane_error *err) {
    return require_interval(call->args[OFFSETS], "offsets", err);
}

static void find(corelane_call *call, const corelane_view *part, int64_t channel,
                 double *constants) {
    (void)part, (void)channel;
    constants[0] = draw_in_interval(call, call->args[OFFSETS]);
}

static struct recipe recipe(corelane_call *call) {
    return (struct recipe){.code = STAGE_SHIFT,
                           .dtype = CORELANE_FLOAT32,
                           .width = 1,
                           .is_channel_wise = call->args[CHANNEL_WISE]->flag,
                           .is_skipped = draw_skip(call, call->args[PROB]),
                           .find = find};
}

static corelane_status plan(corelane_call *call, corelane_error *err) {
    return recipe_plan(call, recipe(call), err);
}

static corelane_status run(corelane_call *call, corelane_error *err) {
    (void)err;
    return recipe_run(call, recipe(call));
}

const corelane_op op_rand_shift_intensity = {
    .name = "rand_shift_intensity",
    .help = "Adds a random offset. The result is always float32, where MONAI cuts it back to an "
            "integer input's type.",
    .kind = CORELANE_OP_INTENSITY,
    .flags = CORELANE_OP_LAZY | CORELANE_OP_RANDOM,
    .params = params,
    .check = check,
    .plan = plan,
    .run = run,
};
