#include "kernels/pointwise/arithmetic.h"

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    return in->ndim == 4 && !in->is_label ? stage_plan_cast(step, CORELANE_FLOAT32, err)
                                          : CORELANE_OK;
}

const corelane_operation op_float_volumes = {
    .size = sizeof(corelane_operation),
    .name = "float_volumes",
    .help = "Makes each image of three spatial axes float32, and leaves the others. A loader ends "
            "every pipeline with this step.",
    .kind = CORELANE_OP_INTENSITY,
    .params = no_params,
    .plan = plan,
};
