#include "kernels/intensity/recipe.h"
#include "kernels/pointwise/arithmetic.h"

enum { MEAN, STD };

static const corelane_arg_info params[] = {
    [MEAN] = {"mean", CORELANE_ARG_NUMBERS, NULL, "One mean, or one for each channel."},
    [STD] = {"std", CORELANE_ARG_NUMBERS, NULL, "One standard deviation, or one for each channel."},
    {NULL},
};

static corelane_status check(corelane_step *step, corelane_error *err) {
    for (size_t i = 0; i < step->args[STD]->count; i++)
        if (step->args[STD]->numbers[i] == 0)
            return fail(err, CORELANE_INVALID, "std cannot be 0");
    return CORELANE_OK;
}

static corelane_status find(corelane_step *step, const corelane_box *part,
                            const struct measures *measures, double *constants,
                            corelane_error *err) {
    (void)measures, (void)err;
    constants[0] = arg_for_channel(step->args[MEAN], part->begin[0]);
    constants[1] = arg_for_channel(step->args[STD], part->begin[0]);
    return CORELANE_OK;
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    corelane_dtype dtype = step->inputs[0]->dtype;
    if (!dtype_is_float(dtype))
        return fail(
            err, CORELANE_INVALID,
            "the input is %s; put `to_dtype: {dtype: float32, scale: true}` before this step",
            corelane_dtype_name(dtype));
    for (int i = MEAN; i <= STD; i++)
        TRY(require_per_channel(step, step->args[i], params[i].name, err));
    struct recipe recipe = {.code = STAGE_NORMALIZE,
                            .dtype = float_result(step->inputs[0]->dtype),
                            .width = 2,
                            .is_channel_wise =
                                step->args[MEAN]->count > 1 || step->args[STD]->count > 1,
                            .find = find};
    return recipe_plan(step, recipe, err);
}

const corelane_operation op_normalize = {
    .size = sizeof(corelane_operation),
    .name = "normalize",
    .help =
        "Gives (x - mean) / std for each channel of a float picture, as torchvision's Normalize "
        "does. The channels are always on the first axis.",
    .kind = CORELANE_OP_INTENSITY,
    .params = params,
    .state_bytes = sizeof(struct recipe_state),
    .check = check,
    .plan = plan,
};
