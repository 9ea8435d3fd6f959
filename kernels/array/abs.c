#include "kernels/array/elementwise.h"

static corelane_status plan(corelane_step *step, corelane_error *err) {
    corelane_dtype dtype = step->inputs[0]->dtype;
    if (dtype == CORELANE_UINT64)
        return CORELANE_OK;
    return stage_plan(step, STAGE_ABS, dtype_is_float(dtype) ? float_result(dtype) : dtype, NULL, 0,
                      err);
}

const corelane_operation op_abs = {
    .size = sizeof(corelane_operation),
    .name = "abs",
    .help = "Gives each value without its sign. The least integer of a type stays, as in NumPy. "
            "float16 gives float32.",
    .kind = CORELANE_OP_INTENSITY,
    .params = no_params,
    .plan = plan,
};
