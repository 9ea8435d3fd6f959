/* Result types and plans of the functions of each element. Types follow NumPy's rules. */
#pragma once

#include "kernels/pointwise/arithmetic.h"

#define FLOAT_HELP " Types of 8 and 16 bits give float32, and wider integers float64."
#define OPERANDS_HELP                                                                              \
    " Shapes broadcast, and types combine as in NumPy: a 0-d tensor counts as a plain number. "    \
    "float16 gives float32."
#define COMPARISON_HELP                                                                            \
    " Shapes broadcast. NaN differs from everything, and is neither less nor greater. The result " \
    "is a label."

/* How a stands to b. NaN has no order. */
enum { ORDER_LESS = 1 << 0, ORDER_EQUAL = 1 << 1, ORDER_GREATER = 1 << 2, ORDER_NONE = 1 << 3 };

corelane_dtype elementwise_dtype(const corelane_view *a, const corelane_view *b);

/* Whole plans: a function of input 0 that gives floats, a function of inputs 0 and 1, and whether
 * those stand in one of these orders. */
corelane_status elementwise_plan_function(corelane_step *step, enum stage_code code,
                                          corelane_error *err);
corelane_status elementwise_plan_operands(corelane_step *step, enum stage_code code,
                                          corelane_error *err);
corelane_status elementwise_plan_comparison(corelane_step *step, unsigned orders,
                                            corelane_error *err);
