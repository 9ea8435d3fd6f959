/* Result types and plans that the arithmetic operations share. */
#pragma once

#include "kernels/pointwise/stage.h"

extern const corelane_port arithmetic_inputs[], arithmetic_outputs[];
extern const corelane_arg_info no_params[];

#define ARITHMETIC_HELP                                                                            \
    " Shapes broadcast, and types combine as in PyTorch: a 0-d tensor counts as a plain number. "  \
    "float16 gives float32."

/* The type that arithmetic on floats of this type gives. */
static inline corelane_dtype float_result(corelane_dtype dtype) {
    return dtype == CORELANE_FLOAT64 ? dtype : CORELANE_FLOAT32;
}

static inline bool dtype_is_unsigned(corelane_dtype dtype) {
    return dtype == CORELANE_UINT8 || dtype == CORELANE_UINT16 || dtype == CORELANE_UINT32 ||
           dtype == CORELANE_UINT64;
}

/* 0 for bool, 1 for integers and 2 for floats. */
static inline int dtype_category(corelane_dtype dtype) {
    return dtype == CORELANE_BOOL ? 0 : dtype_is_float(dtype) ? 2 : 1;
}

/* Fails, pointing to cast, unless the tensor called `name` holds floats. */
corelane_status require_floats(const corelane_view *view, const char *name, corelane_error *err);

/* Plans a stage on inputs 0 and 1. */
corelane_status plan_arithmetic(corelane_step *step, enum stage_code code, corelane_error *err);
