#include "kernels/layout/dims.h"

enum { DIM };

static const corelane_port inputs[] = {{"items", "Any number of arrays."}, {NULL}};
static const corelane_port outputs[] = {{"output", "The inputs, joined end to end."}, {NULL}};
static const corelane_arg_info params[] = {
    [DIM] = {"dim", CORELANE_ARG_INTEGER, "0", "The axis to join along. " DIM_HELP, NULL,
             DIM_RANGE},
    {NULL},
};

/* PyTorch's rule: a float wins over any integer. */
static corelane_dtype promoted(corelane_dtype a, corelane_dtype b) {
    if (dtype_is_float(a) == dtype_is_float(b))
        return dtype_common(a, b);
    return dtype_is_float(a) ? a : b;
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    corelane_dtype dtype = step->inputs[0]->dtype;
    for (int i = 1; step->inputs[i]; i++)
        dtype = promoted(dtype, step->inputs[i]->dtype);
    int axis;
    TRY(dims_read(step->inputs[0], step->args[DIM]->integer, "dim", &axis, err));
    return corelane_step_join(step, axis, dtype, err);
}

const corelane_operation op_concat_items = {
    .size = sizeof(corelane_operation),
    .name = "concat_items",
    .help = "Joins arrays along an axis, in the type that PyTorch would give. The result has the "
            "first one's affine, and is a label if they all are.",
    .kind = CORELANE_OP_OPERANDS,
    .flags = CORELANE_OPERATION_MANY_INPUTS,
    .inputs = inputs,
    .outputs = outputs,
    .params = params,
    .plan = plan,
};
