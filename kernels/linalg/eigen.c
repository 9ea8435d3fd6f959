#include "kernels/linalg/eigen.h"

enum { UPLO, ON_SINGULAR };
enum { UPLO_LOWER, UPLO_UPPER };

const corelane_arg_info eigen_params[] = {
    [UPLO] = {"UPLO", CORELANE_ARG_CHOICE, "\"L\"", "Reads the lower triangle, or the upper.",
              "L|U"},
    [ON_SINGULAR] = ON_SINGULAR_PARAM,
    {NULL},
};

corelane_status eigen_plan(corelane_step *step, bool gives_vectors, corelane_error *err) {
    struct problem_step problem = {{PROBLEM_EIGH, .has_eigenvectors = gives_vectors},
                                   .has_extra = gives_vectors,
                                   .reads_upper = step->args[UPLO]->integer == UPLO_UPPER,
                                   .on_singular = step->args[ON_SINGULAR],
                                   .singular_text = "has eigenvalues that did not converge"};
    return problem_plan(step, problem, err);
}
