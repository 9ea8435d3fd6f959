#include "kernels/linalg/problem_step.h"

enum { UPPER, ON_SINGULAR };

static const corelane_port inputs[] = {SQUARE_PORT, {NULL}};
static const corelane_port outputs[] = {
    {"factor", "Has the shape of a, and 0 in its other triangle."},
    {"status", "int32 for each matrix of a: 0 done, 1 not positive definite, 2 non-finite.", true},
    {NULL}};
static const corelane_arg_info params[] = {
    [UPPER] = {"upper", CORELANE_ARG_BOOL, "false",
               "Gives the upper U with a = U' U, from the upper triangle."},
    [ON_SINGULAR] = ON_SINGULAR_PARAM,
    {NULL}};

static corelane_status plan(corelane_step *step, corelane_error *err) {
    struct problem_step problem = {{PROBLEM_CHOLESKY},
                                   .reads_upper = step->args[UPPER]->flag,
                                   .on_singular = step->args[ON_SINGULAR],
                                   .singular_text = "is not positive definite"};
    return problem_plan(step, problem, err);
}

const corelane_operation op_cholesky = {
    .size = sizeof(corelane_operation),
    .name = "cholesky",
    .help = "Gives the lower L with a = L L', from the lower triangle of a." PROBLEM_HELP,
    .kind = CORELANE_OP_OPERANDS,
    .flags = CORELANE_OPERATION_FLOATS,
    .inputs = inputs,
    .outputs = outputs,
    .params = params,
    .plan = plan,
};
