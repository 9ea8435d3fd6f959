#include "kernels/array/join.h"

#include "kernels/layout/dims.h"

const corelane_port join_inputs[] = {{"arrays", "Any number of arrays."}, {NULL}};
const corelane_port join_outputs[] = {{"result", "The inputs, joined in their order."}, {NULL}};
const corelane_arg_info join_params[] = {
    {"axis", CORELANE_ARG_INTEGER, "0",
     "The result's axis along which they follow each other. -1 is the last.", NULL, DIM_RANGE},
    {NULL},
};

corelane_status join_plan(corelane_step *step, bool is_new_axis, corelane_error *err) {
    corelane_view result = *step->inputs[0];
    for (int i = 1; step->inputs[i]; i++)
        result.dtype = dtype_common(result.dtype, step->inputs[i]->dtype);
    int64_t axis = step->args[0]->integer, ndim = result.ndim + is_new_axis;
    if (axis < -ndim || axis >= ndim)
        return fail(err, CORELANE_INVALID,
                    "axis is %" PRId64 ", but the result has %" PRId64 " axes", axis, ndim);
    axis += axis < 0 ? ndim : 0;
    return (is_new_axis ? corelane_step_stack : corelane_step_join)(step, (int)axis, result.dtype,
                                                                    err);
}
