#include "kernels/array/elementwise.h"

static const corelane_port inputs[] = {{"condition", "Usually bool, from a comparison."},
                                       {"x", "For where it holds."},
                                       {"y", "For elsewhere."},
                                       {NULL}};
static const corelane_port outputs[] = {
    {"result", "Has the broadcast shape, and the condition's affine."}, {NULL}};

static corelane_status plan(corelane_step *step, corelane_error *err) {
    return corelane_step_choice(step, elementwise_dtype(step->inputs[1], step->inputs[2]), err);
}

const corelane_operation op_where = {
    .size = sizeof(corelane_operation),
    .name = "where",
    .help = "Gives x where the condition is not 0, and else y." OPERANDS_HELP,
    .kind = CORELANE_OP_OPERANDS,
    .inputs = inputs,
    .outputs = outputs,
    .params = no_params,
    .plan = plan,
};
