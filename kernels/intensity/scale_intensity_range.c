#include "kernels/intensity/range.h"

enum { A_MIN, A_MAX, B_MIN, B_MAX, CLIP, DTYPE };

static const corelane_arg_info params[] = {
    [A_MIN] = {"a_min", CORELANE_ARG_NUMBER, NULL, "The value that becomes b_min."},
    [A_MAX] = {"a_max", CORELANE_ARG_NUMBER, NULL, "The value that becomes b_max."},
    [B_MIN] = TARGET_RANGE_PARAMS,
    [DTYPE] = DTYPE_PARAM,
    {NULL},
};

static corelane_status check(corelane_step *step, corelane_error *err) {
    return target_range_check(target_range_from(&step->args[B_MIN]), err);
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const corelane_arg *const *args = step->args;
    double constants[RANGE_WIDTH];
    range_constants(args[A_MIN]->number, args[A_MAX]->number, target_range_from(&args[B_MIN]),
                    constants);
    return stage_plan(step, STAGE_RANGE, (corelane_dtype)args[DTYPE]->integer, constants,
                      RANGE_WIDTH, err);
}

const corelane_operation op_scale_intensity_range = {
    .size = sizeof(corelane_operation),
    .name = "scale_intensity_range",
    .help = "Maps [a_min, a_max] linearly to [b_min, b_max], as for a CT window. If a_min equals "
            "a_max, values are only shifted.",
    .kind = CORELANE_OP_INTENSITY,
    .params = params,
    .check = check,
    .plan = plan,
};
