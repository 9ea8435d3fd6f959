#include <float.h>

#include "kernels/intensity/recipe.h"

enum { MASK_KEY, DTYPE };

static const corelane_arg_info params[] = {
    [MASK_KEY] = {"mask_key", CORELANE_ARG_KEY, NULL,
                  "The key of the mask, or the mask itself as nested lists. It has one channel, or "
                  "as many as the image.",
                  NULL, CORELANE_ARG_BARE | CORELANE_ARG_MAY_BE_ARRAY},
    [DTYPE] = KEY_DTYPE_PARAM,
    {NULL},
};

static corelane_status plan(corelane_step *step, corelane_error *err) {
    corelane_dtype dtype = (corelane_dtype)step->args[DTYPE]->integer;
    TRY(require_operand(step, step->args[MASK_KEY], "the mask", err));
    /* MONAI casts the mask to the image's type, so for integers a fraction counts as 0. */
    bool truncates = !dtype_is_float(dtype) && dtype != CORELANE_BOOL;
    return stage_plan_with(step, STAGE_MASK, dtype, step->args[MASK_KEY]->tensor,
                           truncates ? 1 - FLT_EPSILON / 2 : 0, err);
}

const corelane_operation op_mask_intensity = {
    .size = sizeof(corelane_operation),
    .name = "mask_intensity",
    .help = "Multiplies by 1 where a mask is above 0, and by 0 elsewhere.",
    .kind = CORELANE_OP_INTENSITY,
    .params = params,
    .plan = plan,
};
