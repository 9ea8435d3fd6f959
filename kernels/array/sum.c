#include "kernels/array/reduction.h"

static corelane_status plan(corelane_step *step, corelane_error *err) {
    return reduction_plan(step, REDUCE_SUM, err);
}

const corelane_operation op_sum = {
    .size = sizeof(corelane_operation),
    .name = "sum",
    .help = "Adds up the values. Integers give int64, or uint64 if they are unsigned. Floats are "
            "added in float64 and keep their type, but float16 gives float32.",
    .kind = CORELANE_OP_OPERANDS,
    .inputs = reduction_inputs,
    .outputs = reduction_outputs,
    .params = reduction_params,
    .plan = plan,
};
