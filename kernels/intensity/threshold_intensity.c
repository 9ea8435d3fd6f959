#include "kernels/intensity/recipe.h"

enum { THRESHOLD, ABOVE, CVAL, DTYPE };

static const corelane_arg_info params[] = {
    [THRESHOLD] = {"threshold", CORELANE_ARG_NUMBER, NULL, "A value equal to it is replaced.", NULL,
                   CORELANE_ARG_BARE | CORELANE_ARG_ANY_FLOAT},
    [ABOVE] = {"above", CORELANE_ARG_BOOL, "true", "With false, the values below it stay."},
    [CVAL] = {"cval", CORELANE_ARG_NUMBER, "0", "What the others become.", NULL,
              CORELANE_ARG_ANY_FLOAT},
    [DTYPE] = KEY_DTYPE_PARAM,
    {NULL},
};

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const corelane_arg *const *args = step->args;
    const double constants[] = {args[THRESHOLD]->number, args[CVAL]->number};
    return stage_plan(step, args[ABOVE]->flag ? STAGE_KEEP_ABOVE : STAGE_KEEP_BELOW,
                      (corelane_dtype)args[DTYPE]->integer, constants, COUNT_OF(constants), err);
}

const corelane_operation op_threshold_intensity = {
    .size = sizeof(corelane_operation),
    .name = "threshold_intensity",
    .help = "Keeps the values above a threshold, and replaces the others and NaN.",
    .kind = CORELANE_OP_INTENSITY,
    .params = params,
    .plan = plan,
};
