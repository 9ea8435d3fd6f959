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

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const corelane_arg *const *args = step->args;
    corelane_dtype dtype = (corelane_dtype)args[DTYPE]->integer;
    if (draw_skip(step, args[PROB]))
        return stage_plan_cast(step, dtype, err);
    double share = args[SAMPLE_STD]->flag ? corelane_step_uniform(step) : 1;
    uint64_t key = corelane_step_bits(step);
    const double constants[] = {args[MEAN]->number, args[STD]->number * share, (double)(key >> 32),
                                (uint32_t)key};
    return stage_plan(step, STAGE_NOISE, dtype, constants, COUNT_OF(constants), err);
}

const corelane_operation op_rand_gaussian_noise = {
    .size = sizeof(corelane_operation),
    .name = "rand_gaussian_noise",
    .help = "Adds independent normal noise to every value; keys of one shape get the same noise. "
            "The result has `dtype` even when the step is not applied.",
    .kind = CORELANE_OP_INTENSITY,
    .flags = CORELANE_OPERATION_RANDOM,
    .params = params,
    .plan = plan,
};
