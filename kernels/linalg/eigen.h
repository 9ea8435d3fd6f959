/* What `eigh` and `eigvalsh` share. */
#pragma once

#include "kernels/linalg/problem_step.h"

extern const corelane_arg_info eigen_params[];

corelane_status eigen_plan(corelane_step *step, bool gives_vectors, corelane_error *err);
