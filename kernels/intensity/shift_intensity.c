#include "kernels/intensity/recipe.h"

enum { OFFSET, SAFE, DTYPE };

static const corelane_arg_info params[] = {
    [OFFSET] = {"offset", CORELANE_ARG_NUMBER, NULL, "What to add.", NULL, CORELANE_ARG_BARE},
    [SAFE] = {"safe", CORELANE_ARG_BOOL, "false",
              "Holds the result to the range of an integer `dtype`, where it would wrap around."},
    [DTYPE] = KEY_DTYPE_PARAM,
    {NULL},
};

static corelane_status plan(corelane_step *step, corelane_error *err) {
    corelane_dtype *dtype = step->state;
    if (step->round > 0)
        return stage_plan_cast(step, *dtype, err);
    *dtype = (corelane_dtype)step->args[DTYPE]->integer;
    /* Only a cast between integers wraps. */
    step->continues = !step->args[SAFE]->flag && !dtype_is_float(*dtype) && *dtype != CORELANE_BOOL;
    return stage_plan(step, STAGE_SHIFT, step->continues ? CORELANE_INT64 : *dtype,
                      &step->args[OFFSET]->number, 1, err);
}

const corelane_operation op_shift_intensity = {
    .size = sizeof(corelane_operation),
    .name = "shift_intensity",
    .help = "Adds a number to every value.",
    .kind = CORELANE_OP_INTENSITY,
    .params = params,
    .state_bytes = sizeof(corelane_dtype),
    .plan = plan,
};
