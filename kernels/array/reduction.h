/* The operations that reduce some axes of an array to one value. */
#pragma once

#include "kernels/array/fold.h"

extern const corelane_port reduction_inputs[], reduction_outputs[];
/* The second list also has `ddof`. */
extern const corelane_arg_info reduction_params[], spread_params[];

corelane_status reduction_plan(corelane_step *step, enum reduce_kind kind, corelane_error *err);
