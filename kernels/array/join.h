/* What `concatenate` and `stack` share. */
#pragma once

#include "kernels/params.h"

#define JOIN_HELP " Types combine as in NumPy, and the result is a label if they all are."

extern const corelane_port join_inputs[], join_outputs[];
extern const corelane_arg_info join_params[];

corelane_status join_plan(corelane_step *step, bool is_new_axis, corelane_error *err);
