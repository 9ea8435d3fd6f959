#include "kernels/pointwise/stage.h"

enum { DTYPE };

static const corelane_arg_info params[] = {
    [DTYPE] = {"dtype", CORELANE_ARG_DTYPE, NULL, "The new type.", NULL,
               CORELANE_ARG_BARE | CORELANE_ARG_PER_KEY},
    {NULL},
};

static corelane_status plan(corelane_step *step, corelane_error *err) {
    return stage_plan_cast(step, (corelane_dtype)step->args[DTYPE]->integer, err);
}

const corelane_operation op_cast = {
    .size = sizeof(corelane_operation),
    .name = "cast",
    .help = "Changes the element type. Integers wrap, as in NumPy; a float is cut towards 0 and "
            "held to the integer type's range, and NaN becomes 0.",
    .kind = CORELANE_OP_INTENSITY,
    .params = params,
    .plan = plan,
};
