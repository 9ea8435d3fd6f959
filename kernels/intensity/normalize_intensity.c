#include <math.h>

#include "kernels/intensity/recipe.h"

enum { SUBTRAHEND, DIVISOR, NONZERO, CHANNEL_WISE, DTYPE };

static const corelane_arg_info params[] = {
    [SUBTRAHEND] = {"subtrahend", CORELANE_ARG_NUMBERS, "null",
                    "What to subtract, or with channel_wise one for each channel. Default: the "
                    "mean."},
    [DIVISOR] = {"divisor", CORELANE_ARG_NUMBERS, "null",
                 "What to divide by, likewise. Default: the population's standard deviation."},
    [NONZERO] = {"nonzero", CORELANE_ARG_BOOL, "false",
                 "Measures and changes only the values that are not 0."},
    [CHANNEL_WISE] = CHANNEL_WISE_PARAM,
    [DTYPE] = DTYPE_PARAM,
    {NULL},
};

static corelane_status check(corelane_step *step, corelane_error *err) {
    for (int i = SUBTRAHEND; i <= DIVISOR; i++)
        if (step->args[i]->is_set && step->args[i]->count != 1 && !step->args[CHANNEL_WISE]->flag)
            return fail(err, CORELANE_INVALID, "%s has %zu values, which needs channel_wise",
                        params[i].name, step->args[i]->count);
    return CORELANE_OK;
}

static bool reads_data(const corelane_step *step) {
    return !step->args[SUBTRAHEND]->is_set || !step->args[DIVISOR]->is_set;
}

static corelane_status find(corelane_step *step, const corelane_box *part,
                            const struct measures *measures, double *constants,
                            corelane_error *err) {
    if (reads_data(step) && measures->count == 0)
        return measure_moments(step, part, NULL, step->args[NONZERO]->flag, err);
    struct moments of = measures->moments;
    constants[0] = of.mean;
    constants[1] = of.count > 0 ? sqrt(of.squares / of.count) : 0;
    for (int i = SUBTRAHEND; i <= DIVISOR; i++)
        if (step->args[i]->is_set)
            constants[i] = arg_for_channel(step->args[i], part->begin[0]);
    warn_unless_finite(step, constants[0] + constants[1]);
    if ((float)constants[1] == 0)
        constants[1] = 1;
    return CORELANE_OK;
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    for (int i = SUBTRAHEND; i <= DIVISOR; i++)
        TRY(require_per_channel(step, step->args[i], params[i].name, err));
    struct recipe recipe = {.code = step->args[NONZERO]->flag ? STAGE_NORMALIZE_NONZERO
                                                              : STAGE_NORMALIZE,
                            .dtype = (corelane_dtype)step->args[DTYPE]->integer,
                            .width = 2,
                            .is_channel_wise = step->args[CHANNEL_WISE]->flag,
                            .find = find};
    return recipe_plan(step, recipe, err);
}

const corelane_operation op_normalize_intensity = {
    .size = sizeof(corelane_operation),
    .name = "normalize_intensity",
    .help = "Subtracts the mean and divides by the standard deviation. A divisor of 0 counts as 1.",
    .kind = CORELANE_OP_INTENSITY,
    .flags = CORELANE_OPERATION_SURVEYS,
    .params = params,
    .state_bytes = sizeof(struct recipe_state),
    .check = check,
    .plan = plan,
};
