#include "kernels/linalg/problem_step.h"

enum { UPLO, ON_SINGULAR };

static const corelane_port inputs[] = {SQUARE_PORT, {NULL}};
static const corelane_port outputs[] = {
    {"eigenvalues", "(..., n), from the least to the greatest."},
    {"eigenvectors", "(..., n, n). Column i has length 1 and either sign, and belongs to value i."},
    {"status", "int32 for each matrix of a: 0 done, 1 did not converge, 2 non-finite.", true},
    {NULL}};
static const corelane_arg_info params[] = {
    [UPLO] = UPLO_PARAM, [ON_SINGULAR] = ON_SINGULAR_PARAM, {NULL}};

static corelane_status plan(corelane_step *step, corelane_error *err) {
    struct problem_step problem = {{PROBLEM_EIGH},
                                   .has_extra = true,
                                   .reads_upper = step->args[UPLO]->integer == 1,
                                   .on_singular = step->args[ON_SINGULAR],
                                   .singular_text = "has eigenvalues that did not converge"};
    return problem_plan(step, problem, err);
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
    .params = params,
    .plan = plan,
};
