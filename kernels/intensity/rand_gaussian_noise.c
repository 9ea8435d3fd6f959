#include <float.h>

#include "kernels/intensity/recipe.h"

enum { PROB, MEAN, STD, SAMPLE_STD, DTYPE };

static const corelane_arg_info params[] = {
    [PROB] = PROB_PARAM,
    [MEAN] = {"mean", CORELANE_ARG_NUMBER, "0", "The noise's mean."},
    [STD] = {"std", CORELANE_ARG_NUMBER, "0.1", "The noise's standard deviation.", NULL,
             CORELANE_ARG_RANGE, 0, FLT_MAX},
    [SAMPLE_STD] = {"sample_std", CORELANE_ARG_BOOL, "true",
                    "Draws each sample's deviation evenly between 0 and std."},
    [DTYPE] = DTYPE_PARAM,
    {NULL},
};

static corelane_status plan(corelane_call *call, corelane_error *err) {
    const corelane_arg *const *args = call->args;
    corelane_dtype dtype = (corelane_dtype)args[DTYPE]->integer;
    if (draw_skip(call, args[PROB]))
        return stage_add_cast(call, dtype, err);
    double share = args[SAMPLE_STD]->flag ? corelane_call_uniform(call) : 1;
    const double constants[] = {args[MEAN]->number, args[STD]->number * share};
    TRY(stage_add(call, STAGE_NOISE, dtype, constants, COUNT_OF(constants), err));
    struct stage *stage = &call_from(call)->stage;
    stage->needs_position = true;
    call_draw_key(call, stage->random_key);
    return CORELANE_OK;
}

const corelane_op op_rand_gaussian_noise = {
    .name = "rand_gaussian_noise",
    .help = "Adds independent normal noise to every value; keys of one shape get the same noise. "
            "The result has `dtype` even when the step is not applied.",
    .kind = CORELANE_OP_INTENSITY,
    .flags = CORELANE_OP_LAZY | CORELANE_OP_RANDOM,
    .params = params,
    .plan = plan,
};
