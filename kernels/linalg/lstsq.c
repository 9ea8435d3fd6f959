#include "kernels/linalg/problem_step.h"

enum { RCOND, VECTOR, ON_SINGULAR };

static const corelane_port inputs[] = {{"a", "Matrices (..., m, n)."},
                                       {"b", "Right-hand sides (..., m, k), or vectors (..., m)."},
                                       {NULL}};
static const corelane_port outputs[] = {
    {"x", "The solutions (..., n, k), or (..., n)."},
    {"rank", "int32 for each matrix of a.", true},
    {"status", "int32 for each matrix of a: 0 done, 1 did not converge, 2 non-finite.", true},
    {NULL}};
static const corelane_arg_info params[] = {
    [RCOND] = {"rcond", CORELANE_ARG_NUMBER, "null",
               "A singular value below this share of the largest counts as 0. Default: the type's "
               "epsilon times the greater of m and n.",
               NULL, CORELANE_ARG_RANGE, 0, 1},
    [VECTOR] = VECTOR_PARAM,
    [ON_SINGULAR] = ON_SINGULAR_PARAM,
    {NULL}};

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const corelane_arg *const *args = step->args;
    struct problem_step problem = {
        {PROBLEM_LSTSQ, .rcond = args[RCOND]->is_set ? args[RCOND]->number : -1},
        .has_extra = true,
        .has_vectors = args[VECTOR]->flag,
        .on_singular = args[ON_SINGULAR],
        .singular_text = "has singular values that overflow or did not converge"};
    return problem_plan(step, problem, err);
}

const corelane_operation op_lstsq = {
    .size = sizeof(corelane_operation),
    .name = "lstsq",
    .help = "Gives the shortest x for which a x is nearest to b, from the singular values of a. "
            "NaN in a column of b spoils only that column." PROBLEM_HELP,
    .kind = CORELANE_OP_OPERANDS,
    .flags = CORELANE_OPERATION_FLOATS,
    .inputs = inputs,
    .outputs = outputs,
    .params = params,
    .plan = plan,
};
