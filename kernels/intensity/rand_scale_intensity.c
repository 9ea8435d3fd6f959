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

static corelane_status check(corelane_call *call, corelane_error *err) {
    return require_interval(call->args[FACTORS], "factors", err);
}

static void find(corelane_call *call, const corelane_view *part, int64_t channel,
                 double *constants) {
    (void)part, (void)channel;
    constants[0] = 1 + draw_in_interval(call, call->args[FACTORS]);
}

static struct recipe recipe(corelane_call *call) {
    return (struct recipe){.code = STAGE_SCALE,
                           .dtype = (corelane_dtype)call->args[DTYPE]->integer,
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

const corelane_op op_rand_scale_intensity = {
    .name = "rand_scale_intensity",
    .help = "Multiplies by 1 plus a random factor. The result has `dtype` even when the step is "
            "not applied.",
    .kind = CORELANE_OP_INTENSITY,
    .flags = CORELANE_OP_LAZY | CORELANE_OP_RANDOM,
    .params = params,
    .check = check,
    .plan = plan,
    .run = run,
};
