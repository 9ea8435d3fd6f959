#include <math.h>

#include "kernels/intensity/recipe.h"

enum { SUBTRAHEND, DIVISOR, NONZERO, CHANNEL_WISE, DTYPE, SUBTRAHEND_ARRAY, DIVISOR_ARRAY };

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
    [SUBTRAHEND_ARRAY] =
        {"subtrahend_array", CORELANE_ARG_KEY, "null",
         "An array to subtract instead, which broadcasts to the image: a key, or nested lists.",
         NULL, CORELANE_ARG_MAY_BE_ARRAY},
    [DIVISOR_ARRAY] = {"divisor_array", CORELANE_ARG_KEY, "null",
                       "An array to divide by, likewise.", NULL, CORELANE_ARG_MAY_BE_ARRAY},
    {NULL},
};

struct normalize_state {
    struct recipe_state recipe;
    corelane_dtype dtype; /* of the last round */
};

/* The array that may stand for SUBTRAHEND or DIVISOR. */
static const corelane_arg *array_for(const corelane_step *step, int param) {
    return step->args[SUBTRAHEND_ARRAY + param];
}

static corelane_status check(corelane_step *step, corelane_error *err) {
    for (int i = SUBTRAHEND; i <= DIVISOR; i++) {
        if (step->args[i]->is_set && array_for(step, i)->is_set)
            return fail(err, CORELANE_INVALID, "give either %s or %s", params[i].name,
                        params[SUBTRAHEND_ARRAY + i].name);
        if (step->args[i]->is_set && step->args[i]->count != 1 && !step->args[CHANNEL_WISE]->flag)
            return fail(err, CORELANE_INVALID, "%s has %zu values, which needs channel_wise",
                        params[i].name, step->args[i]->count);
    }
    return CORELANE_OK;
}

static bool is_measured(const corelane_step *step, int param) {
    return !step->args[param]->is_set && !array_for(step, param)->is_set;
}

static corelane_status find(corelane_step *step, const corelane_box *part,
                            const struct measures *measures, double *constants,
                            corelane_error *err) {
    if ((is_measured(step, SUBTRAHEND) || is_measured(step, DIVISOR)) && measures->count == 0)
        return measure_moments(step, part, NULL, step->args[NONZERO]->flag, err);
    struct moments of = measures->moments;
    constants[0] = of.mean;
    constants[1] = of.count > 0 ? sqrt(of.squares / of.count) : 0;
    for (int i = SUBTRAHEND; i <= DIVISOR; i++)
        if (step->args[i]->is_set)
            constants[i] = arg_for_channel(step->args[i], part->begin[0]);
        else if (array_for(step, i)->is_set)
            constants[i] = i == DIVISOR;
    warn_unless_finite(step, constants[0] + constants[1]);
    if ((float)constants[1] == 0)
        constants[1] = 1;
    return CORELANE_OK;
}

/* Three stages in one pass: the subtrahend's array, the numbers, and the divisor's array. What is
 * measured is measured before the first. */
static corelane_status plan_with_arrays(corelane_step *step, struct recipe recipe,
                                        corelane_error *err) {
    struct normalize_state *state = step->state;
    const corelane_arg *array = array_for(step, step->round == 0 ? SUBTRAHEND : DIVISOR);
    if (step->round == 0) {
        state->dtype = recipe.dtype;
        TRY(recipe_find(step, recipe, err));
        if (state->recipe.measures.is_waiting)
            return CORELANE_OK;
    }
    step->continues = step->round < 2;
    recipe.dtype =
        step->continues && state->dtype != CORELANE_FLOAT64 ? CORELANE_FLOAT32 : state->dtype;
    if (step->round == 1)
        return recipe_plan(step, recipe, err);
    if (!array->is_set)
        return stage_plan_cast(step, recipe.dtype, err);
    enum stage_code code = step->round == 2            ? STAGE_DIVIDE_UNLESS_ZERO
                           : step->args[NONZERO]->flag ? STAGE_SUBTRACT_NONZERO
                                                       : STAGE_SUBTRACT;
    return stage_plan_with(step, code, recipe.dtype, array->tensor, 0, err);
}

static corelane_status check_array(const corelane_step *step, int param, corelane_error *err) {
    const corelane_arg *array = step->args[param];
    if (array->is_set && step->args[CHANNEL_WISE]->flag &&
        array->tensor->ndim != step->inputs[0]->ndim)
        return fail(err, CORELANE_INVALID,
                    "with channel_wise, %s needs the image's %d axes, but has %d",
                    params[param].name, step->inputs[0]->ndim, array->tensor->ndim);
    return require_operand(step, array, params[param].name, err);
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    for (int i = SUBTRAHEND; i <= DIVISOR; i++) {
        TRY(require_per_channel(step, step->args[i], params[i].name, err));
        TRY(check_array(step, SUBTRAHEND_ARRAY + i, err));
    }
    struct recipe recipe = {.code = step->args[NONZERO]->flag ? STAGE_NORMALIZE_NONZERO
                                                              : STAGE_NORMALIZE,
                            .dtype = (corelane_dtype)step->args[DTYPE]->integer,
                            .width = 2,
                            .is_channel_wise = step->args[CHANNEL_WISE]->flag,
                            .find = find};
    if (!array_for(step, SUBTRAHEND)->is_set && !array_for(step, DIVISOR)->is_set)
        return recipe_plan(step, recipe, err);
    return plan_with_arrays(step, recipe, err);
}

const corelane_operation op_normalize_intensity = {
    .size = sizeof(corelane_operation),
    .name = "normalize_intensity",
    .help = "Subtracts the mean and divides by the standard deviation. A divisor of 0 counts as 1.",
    .kind = CORELANE_OP_INTENSITY,
    .flags = CORELANE_OPERATION_SURVEYS,
    .params = params,
    .state_bytes = sizeof(struct normalize_state),
    .check = check,
    .plan = plan,
};
