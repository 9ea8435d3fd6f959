/* What a stage of a pass can compute, and how an operation adds one. */
#pragma once

#include "kernels/call.h"

/* x is the input, y the operand and c the constants. The result is then cast to the stage's type.
 * A cast between integers wraps; one from a float truncates and saturates, and NaN becomes 0. */
enum stage_code {
    STAGE_CAST,
    STAGE_ADD,
    STAGE_SUBTRACT,
    STAGE_MULTIPLY,
    STAGE_DIVIDE,
    STAGE_SIGMOID,
    STAGE_SIGMOID_BACKWARD,  /* x * (1 - y) * y */
    STAGE_CLAMP,             /* min(max(x, c0), c1); NaN stays */
    STAGE_SCALE,             /* x * c0 */
    STAGE_SHIFT,             /* x + c0 */
    STAGE_NORMALIZE,         /* (x - c0) / c1 */
    STAGE_NORMALIZE_NONZERO, /* the same, but 0 stays */
    STAGE_RANGE,             /* (x - c0) / c1 * c2 + c3, clamped to [c4, c5] */
    STAGE_THRESHOLD,         /* x >= c0 */
    STAGE_ROUND,             /* to the nearest whole number, ties to even */
    STAGE_GAMMA,             /* ((x - c0) / c1) ^ c2 * c3 + c4, in float32 */
    STAGE_NOISE,             /* x + a normal draw of mean c0 and deviation c1 */
    STAGE_BIT_SHIFT,         /* integers only: left by c0 bits, or right if that is negative */
    STAGE_CODE_COUNT
};

/* Plans output 0 as input 0 in another type, or as an alias if it has that type already. Like
 * stage_add, it is for operations that have CORELANE_OP_LAZY. */
corelane_status stage_add_cast(corelane_call *call, corelane_dtype dtype, corelane_error *err);

/* Plans output 0 as input 0 with one more stage, which has `count` constants and no operand. */
corelane_status stage_add(corelane_call *call, enum stage_code code, corelane_dtype dtype,
                          const double *constants, int count, corelane_error *err);

/* Converts `count` adjacent elements as a cast stage does. The two arrays do not overlap. */
void cast_row(corelane_dtype from, const void *in, corelane_dtype to, void *out, int64_t count);

/* Whether `dtype` has this very value. */
bool dtype_holds(corelane_dtype dtype, double value);

/* `dtype` if it is a float or holds `value`, and else the narrowest type that holds both. */
corelane_dtype dtype_widened(corelane_dtype dtype, double value);

/* Whether float32 would lose some values of this type. */
static inline bool needs_double(corelane_dtype dtype) {
    return dtype != CORELANE_FLOAT32 && corelane_dtype_size(dtype) >= 4;
}

static inline double arg_number_or(const corelane_arg *arg, double fallback) {
    return arg->is_set ? arg->number : fallback;
}
