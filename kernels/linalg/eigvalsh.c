#include "kernels/linalg/eigen.h"

static const corelane_port inputs[] = {SQUARE_PORT, {NULL}};
static const corelane_port outputs[] = {
    {"eigenvalues", "(..., n), from the least to the greatest."},
    {"status", "int32 for each matrix of a: 0 done, 1 did not converge, 2 non-finite.", true},
    {NULL}};

static corelane_status plan(corelane_step *step, corelane_error *err) {
    return eigen_plan(step, false, err);
}

const corelane_operation op_eigvalsh = {
    .size = sizeof(corelane_operation),
    .name = "eigvalsh",
    .help = "Gives the eigenvalues of symmetric matrices, from one triangle." PROBLEM_HELP,
    .kind = CORELANE_OP_OPERANDS,
    .flags = CORELANE_OPERATION_FLOATS,
    .inputs = inputs,
    .outputs = outputs,
    .params = eigen_params,
    .plan = plan,
};
