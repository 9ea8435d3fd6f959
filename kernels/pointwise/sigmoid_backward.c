#include "kernels/pointwise/arithmetic.h"

static const corelane_port inputs[] = {
    {"grad", "The gradient with respect to the sigmoid's output."},
    {"output", "What the sigmoid gave."},
    {NULL},
};

static const corelane_port outputs[] = {
    {"grad_input", "The gradient with respect to the sigmoid's input."},
    {NULL},
};

static corelane_status plan(corelane_step *step, corelane_error *err) {
    for (int i = 0; i < 2; i++)
        TRY(require_floats(step->inputs[i], inputs[i].name, err));
    return plan_arithmetic(step, STAGE_SIGMOID_BACKWARD, err);
}

const corelane_operation op_sigmoid_backward = {
    .size = sizeof(corelane_operation),
    .name = "sigmoid_backward",
    .help = "Gives grad * output * (1 - output), in float32 or float64. Shapes broadcast.",
    .kind = CORELANE_OP_OPERANDS,
    .inputs = inputs,
    .outputs = outputs,
    .params = no_params,
    .plan = plan,
};
