#include "kernels/linalg/problem_step.h"

enum { LOWER, UNIT_DIAGONAL, VECTOR, ON_SINGULAR };

static const corelane_port inputs[] = {
    SQUARE_PORT, {"b", "Right-hand sides (..., n, k), or vectors (..., n)."}, {NULL}};
static const corelane_port outputs[] = {
    {"x", "The solutions, each shaped like its b."},
    {"status", "int32 for each matrix of a: 0 done, 1 singular, 2 non-finite.", true},
    {NULL}};
static const corelane_arg_info params[] = {
    [LOWER] = {"lower", CORELANE_ARG_BOOL, "false", "Reads the lower triangle, and not the upper."},
    [UNIT_DIAGONAL] = {"unit_diagonal", CORELANE_ARG_BOOL, "false",
                       "Treats the diagonal as all 1."},
    [VECTOR] = VECTOR_PARAM,
    [ON_SINGULAR] = ON_SINGULAR_PARAM,
    {NULL}};

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const corelane_arg *const *args = step->args;
    struct problem_step problem = {{PROBLEM_TRIANGULAR, .is_upper = !args[LOWER]->flag,
                                    .has_unit_diagonal = args[UNIT_DIAGONAL]->flag},
                                   .has_vectors = args[VECTOR]->flag,
                                   .on_singular = args[ON_SINGULAR],
                                   .singular_text = "is singular"};
    return problem_plan(step, problem, err);
}

const corelane_operation op_solve_triangular = {
    .size = sizeof(corelane_operation),
    .name = "solve_triangular",
    .help = "Solves a x = b, reading one triangle of a. NaN in a column of b spoils only that "
            "column." PROBLEM_HELP,
    .kind = CORELANE_OP_OPERANDS,
    .flags = CORELANE_OPERATION_FLOATS,
    .inputs = inputs,
    .outputs = outputs,
    .params = params,
    .plan = plan,
};
