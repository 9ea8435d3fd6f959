#include <math.h>

#include "kernels/intensity/measure.h"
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

static corelane_status check(corelane_call *call, corelane_error *err) {
    for (int i = SUBTRAHEND; i <= DIVISOR; i++)
        if (call->args[i]->is_set && call->args[i]->count != 1 && !call->args[CHANNEL_WISE]->flag)
            return fail(err, CORELANE_INVALID, "%s has %zu values, which needs channel_wise",
                        params[i].name, call->args[i]->count);
    return CORELANE_OK;
}

static bool reads_data(const corelane_call *call) {
    return !call->args[SUBTRAHEND]->is_set || !call->args[DIVISOR]->is_set;
}

static void find(corelane_call *call, const corelane_view *part, int64_t channel,
                 double *constants) {
    if (reads_data(call)) {
        struct moments of = measure_moments(part, NULL, call->args[NONZERO]->flag, call->threads);
        constants[0] = of.mean;
        constants[1] = of.count > 0 ? sqrt(of.squares / of.count) : 0;
    }
    for (int i = SUBTRAHEND; i <= DIVISOR; i++)
        if (call->args[i]->is_set)
            constants[i] = arg_for_channel(call->args[i], channel);
    if (reads_data(call))
        warn_unless_finite(call, constants[0] + constants[1]);
    if ((float)constants[1] == 0)
        constants[1] = 1;
}

static struct recipe recipe(const corelane_call *call) {
    return (struct recipe){.code = call->args[NONZERO]->flag ? STAGE_NORMALIZE_NONZERO
                                                             : STAGE_NORMALIZE,
                           .dtype = (corelane_dtype)call->args[DTYPE]->integer,
                           .width = 2,
                           .is_channel_wise = call->args[CHANNEL_WISE]->flag,
                           .reads_data = reads_data(call),
                           .find = find};
}

static corelane_status plan(corelane_call *call, corelane_error *err) {
    for (int i = SUBTRAHEND; i <= DIVISOR; i++)
        TRY(require_per_channel(call, call->args[i], params[i].name, err));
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

const corelane_op op_normalize_intensity = {
    .name = "normalize_intensity",
    .help = "Subtracts the mean and divides by the standard deviation. A divisor of 0 counts as 1.",
    .kind = CORELANE_OP_INTENSITY,
    .flags = CORELANE_OP_LAZY,
    .params = params,
    .check = check,
    .plan = plan,
    .survey = survey,
    .run = run,
};
