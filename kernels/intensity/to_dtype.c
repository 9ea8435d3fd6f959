#include <math.h>

#include "kernels/pointwise/stage.h"

enum { DTYPE, SCALE, REFUSE_WIDE };

static const corelane_arg_info params[] = {
    [DTYPE] = {"dtype", CORELANE_ARG_DTYPE, NULL, "The new type.", NULL,
               CORELANE_ARG_BARE | CORELANE_ARG_PER_KEY},
    [SCALE] = {"scale", CORELANE_ARG_BOOL, "false",
               "Keeps the brightness: white is 1 for floats, and the greatest value for integers."},
    [REFUSE_WIDE] = {"refuse_wide", CORELANE_ARG_BOOL, "false",
                     "Refuses integers of more than 8 bits, which torchvision's ToTensor would "
                     "leave unscaled."},
    {NULL},
};

/* How many bits an integer type's greatest value has. */
static const int value_bits[] = {
    [CORELANE_BOOL] = 1,    [CORELANE_INT8] = 7,    [CORELANE_UINT8] = 8,
    [CORELANE_INT16] = 15,  [CORELANE_UINT16] = 16, [CORELANE_INT32] = 31,
    [CORELANE_UINT32] = 32, [CORELANE_INT64] = 63,  [CORELANE_UINT64] = 64,
};

static corelane_status plan(corelane_step *step, corelane_error *err) {
    corelane_dtype from = step->inputs[0]->dtype, to = (corelane_dtype)step->args[DTYPE]->integer;
    if (step->args[REFUSE_WIDE]->flag && !dtype_is_float(from) && corelane_dtype_size(from) > 1)
        return fail(err, CORELANE_INVALID,
                    "the picture is of %s, but ToTensor scales only uint8; use ToImage and ToDtype",
                    corelane_dtype_name(from));
    if (!step->args[SCALE]->flag || from == to || (dtype_is_float(from) && dtype_is_float(to)))
        return stage_plan_cast(step, to, err);
    if (dtype_is_float(from) || dtype_is_float(to)) {
        /* Just under one past the greatest, so that each integer gets an equal share of [0, 1]. */
        double factor = dtype_is_float(from) ? ldexp(1, value_bits[to]) - 1e-3
                                             : 1 / (ldexp(1, value_bits[from]) - 1);
        return stage_plan(step, STAGE_SCALE, to, &factor, 1, err);
    }
    if (from == CORELANE_BOOL || to == CORELANE_BOOL || from == CORELANE_UINT64)
        return fail(err, CORELANE_INVALID, "cannot scale %s to %s; go through float32",
                    corelane_dtype_name(from), corelane_dtype_name(to));
    double bits = value_bits[to] - value_bits[from];
    return stage_plan(step, STAGE_BIT_SHIFT, to, &bits, 1, err);
}

const corelane_operation op_to_dtype = {
    .size = sizeof(corelane_operation),
    .name = "to_dtype",
    .help = "Changes a picture's type, as torchvision's ToDtype does. A float beyond an integer "
            "type's range is held to it.",
    .kind = CORELANE_OP_INTENSITY,
    .params = params,
    .plan = plan,
};
