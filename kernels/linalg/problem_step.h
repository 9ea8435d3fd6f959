/* The plan that cholesky, det, solve_triangular, lstsq, eigh and eigvalsh share. Small problems go
 * side by side through the lanes of vectors, and the others one at a time through large.h. */
#pragma once

#include "corelane_plugin.h"
#include "kernels/linalg/matrices.h"

#define PROBLEM_HELP                                                                               \
    " Leading axes are a batch. float32 and float16 give float32, and other types float64."

// clang-format off
#define SQUARE_PORT {"a", "Square matrices (..., n, n)."}
#define VECTOR_PARAM                                                                               \
    {"vector", CORELANE_ARG_BOOL, "false",                                                         \
     "Whether b holds vectors. A b with one axis is always a vector."}
#define ON_SINGULAR_PARAM                                                                          \
    {"on_singular", CORELANE_ARG_CHOICE, "\"error\"",                                              \
     "Whether a matrix that has no result, or is not finite, fails the job or gets NaN.",          \
     "error|nan"}
// clang-format on

/* The step's outputs are x, then `extra` if it has that, and then the status if it can fail. */
struct problem_step {
    struct problems problems; /* its kind and settings; a negative rcond means the default */
    bool has_extra;
    bool reads_upper; /* of a symmetric matrix; a Cholesky factor is then upper too */
    bool has_vectors; /* b is (..., m) */
    const corelane_arg *on_singular; /* NULL if it cannot fail */
    const char *singular_text;       /* what a matrix with SOLVE_SINGULAR is */
};

corelane_status problem_plan(corelane_step *step, struct problem_step problem, corelane_error *err);
