#include "kernels/linalg/eigen.h"

static const corelane_port inputs[] = {SQUARE_PORT, {NULL}};
static const corelane_port outputs[] = {
    {"eigenvalues", "(..., n), from the least to the greatest."},
    {"eigenvectors", "(..., n, n). Column i has length 1 and either sign, and belongs to value i."},
    {"status", "int32 for each matrix of a: 0 done, 1 did not converge, 2 non-finite.", true},
    {NULL}};

static corelane_status plan(corelane_step *step, corelane_error *err) {
    return eigen_plan(step, true, err);
}

const corelane_operation op_eigh = {
    .size = sizeof(corelane_operation),
    .name = "eigh",
    .help = "Gives the eigenvalues and eigenvectors of symmetric matrices, from one "
            "triangle." PROBLEM_HELP,
    .kind = CORELANE_OP_OPERANDS,
    .flags = CORELANE_OPERATION_FLOATS,
    .inputs = inputs,
    .outputs = outputs,
    .params = eigen_params,
    .plan = plan,
};
