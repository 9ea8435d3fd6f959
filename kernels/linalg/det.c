#include "kernels/linalg/problem_step.h"

static const corelane_port inputs[] = {SQUARE_PORT, {NULL}};
static const corelane_port outputs[] = {{"determinant", "One number for each matrix."}, {NULL}};
static const corelane_arg_info params[] = {{NULL}};

static corelane_status plan(corelane_step *step, corelane_error *err) {
    return problem_plan(step, (struct problem_step){{PROBLEM_DET}}, err);
}

const corelane_operation op_det = {
    .size = sizeof(corelane_operation),
    .name = "det",
    .help = "Gives the determinant, by LU with partial pivoting. A matrix that holds NaN gives "
            "NaN." PROBLEM_HELP,
    .kind = CORELANE_OP_OPERANDS,
    .flags = CORELANE_OPERATION_FLOATS,
    .inputs = inputs,
    .outputs = outputs,
    .params = params,
    .plan = plan,
};
