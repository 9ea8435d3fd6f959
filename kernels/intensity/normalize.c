#include "kernels/intensity/recipe.h"
#include "kernels/pointwise/arithmetic.h"

enum { MEAN, STD };

static const corelane_arg_info params[] = {
    [MEAN] = {"mean", CORELANE_ARG_NUMBERS, NULL, "One mean, or one for each channel."},
    [STD] = {"std", CORELANE_ARG_NUMBERS, NULL, "One standard deviation, or one for each channel."},
    {NULL},
};

static corelane_status check(corelane_call *call, corelane_error *err) {
    for (size_t i = 0; i < call->args[STD]->count; i++)
        if (call->args[STD]->numbers[i] == 0)
            return fail(err, CORELANE_INVALID, "std cannot be 0");
    return CORELANE_OK;
}

static void find(corelane_call *call, const corelane_view *part, int64_t channel,
                 double *constants) {
    (void)part;
    constants[0] = arg_for_channel(call->args[MEAN], channel);
    constants[1] = arg_for_channel(call->args[STD], channel);
}

static struct recipe recipe(const corelane_call *call) {
    return (struct recipe){.code = STAGE_NORMALIZE,
                           .dtype = float_result(call->inputs[0]->dtype),
                           .width = 2,
                           .is_channel_wise =
                               call->args[MEAN]->count > 1 || call->args[STD]->count > 1,
                           .find = find};
}

static corelane_status plan(corelane_call *call, corelane_error *err) {
    corelane_dtype dtype = call->inputs[0]->dtype;
    if (!dtype_is_float(dtype))
        return fail(
            err, CORELANE_INVALID,
            "the input is %s; put `to_dtype: {dtype: float32, scale: true}` before this step",
            corelane_dtype_name(dtype));
    for (int i = MEAN; i <= STD; i++)
        TRY(require_per_channel(call, call->args[i], params[i].name, err));
    return recipe_plan(call, recipe(call), err);
}

static corelane_status run(corelane_call *call, corelane_error *err) {
    (void)err;
    return recipe_run(call, recipe(call));
}

const corelane_op op_normalize = {
    .name = "normalize",
    .help =
        "Gives (x - mean) / std for each channel of a float picture, as torchvision's Normalize "
        "does. The channels are always on the first axis.",
    .kind = CORELANE_OP_INTENSITY,
    .flags = CORELANE_OP_LAZY,
    .params = params,
    .check = check,
    .plan = plan,
    .run = run,
};
