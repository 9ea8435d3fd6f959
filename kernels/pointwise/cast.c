#include "kernels/pointwise/stage.h"

enum { DTYPE };

static const corelane_arg_info params[] = {
    [DTYPE] = {"dtype", CORELANE_ARG_DTYPE, NULL, "The new type.", NULL,
               CORELANE_ARG_BARE | CORELANE_ARG_PER_KEY},
    {NULL},
};

static corelane_status plan(corelane_call *call, corelane_error *err) {
    return stage_add_cast(call, (corelane_dtype)call->args[DTYPE]->integer, err);
}

const corelane_op op_cast = {
    .name = "cast",
    .help = "Changes the element type. Integers wrap, as in NumPy; a float is cut towards 0 and "
            "held to the integer type's range, and NaN becomes 0.",
    .kind = CORELANE_OP_INTENSITY,
    .flags = CORELANE_OP_LAZY,
    .params = params,
    .plan = plan,
};
