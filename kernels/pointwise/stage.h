/* The stages that are built in, and how an operation gives one. */
#pragma once

#include "kernels/box.h"
#include "kernels/params.h"
#include "kernels/pointwise/convert.h"

/* x is the input, y the operand and c the constants. The result is then cast to the stage's type.
 * A cast between integers wraps; one from a float truncates and saturates, and NaN becomes 0. */
enum stage_code {
    STAGE_CAST,
    STAGE_ADD,
    STAGE_SUBTRACT,
    STAGE_MULTIPLY,
    STAGE_DIVIDE,
    STAGE_SIGMOID,
    STAGE_SIGMOID_BACKWARD,   /* x * (1 - y) * y */
    STAGE_CLAMP,              /* min(max(x, c0), c1); NaN stays */
    STAGE_SCALE,              /* x * c0 */
    STAGE_SHIFT,              /* x + c0 */
    STAGE_NORMALIZE,          /* (x - c0) / c1 */
    STAGE_NORMALIZE_NONZERO,  /* the same, but 0 stays */
    STAGE_RANGE,              /* (x - c0) / c1 * c2 + c3, clamped to [c4, c5] */
    STAGE_THRESHOLD,          /* x >= c0 */
    STAGE_ROUND,              /* to the nearest whole number, ties to even */
    STAGE_KEEP_ABOVE,         /* x if x > c0, and else c1 */
    STAGE_KEEP_BELOW,         /* x if x < c0, and else c1 */
    STAGE_MASK,               /* x * (y > c0) */
    STAGE_SUBTRACT_NONZERO,   /* x - y, but 0 stays */
    STAGE_DIVIDE_UNLESS_ZERO, /* x / y, or x where y is 0 */
    STAGE_SHARPEN,            /* y + c0 * (y - x) */
    STAGE_GAMMA,              /* ((x - c0) / c1) ^ c2 * c3 + c4, in float32 */
    STAGE_NOISE, /* x + normal draws of mean c0 and deviation c1, from the key c2 * 2^32 + c3 */
    STAGE_EVEN_NOISE, /* the same with draws that lie evenly within c1 of c0 */
    STAGE_BIT_SHIFT,  /* integers only: left by c0 bits, or right if that is negative */
    STAGE_EXP,
    STAGE_LOG,
    STAGE_SQRT,
    STAGE_ABS,
    STAGE_KEEP_IF, /* x if y is c0, and else the zero that changes nothing when it is added */
    /* On 64-bit integers, the rest read x, y and the result as unsigned where constants say so. */
    STAGE_POWER,
    STAGE_MINIMUM, /* NaN if either is */
    STAGE_MAXIMUM,
    STAGE_COMPARE, /* c0, c1 or c2 if x is less than, equal to or greater than y, and else c3 */
    STAGE_CODE_COUNT
};

/* The places of the constants that say which 64-bit integers are unsigned. */
enum { UNSIGNED_X = 4, UNSIGNED_Y, UNSIGNED_RESULT, ORDER_CONSTANT_COUNT };

/* The stage that gives `dtype` from an input of `in_dtype`. It has no constants or operand yet. */
corelane_stage stage_make(enum stage_code code, corelane_dtype in_dtype, corelane_dtype dtype);

/* Whole plans: input 0 in another type, and input 0 through a stage that has `count` constants. */
corelane_status stage_plan_cast(corelane_step *step, corelane_dtype dtype, corelane_error *err);
corelane_status stage_plan(corelane_step *step, enum stage_code code, corelane_dtype dtype,
                           const double *constants, int count, corelane_error *err);

/* The same with one constant, and a view that the step was shown as y. */
corelane_status stage_plan_with(corelane_step *step, enum stage_code code, corelane_dtype dtype,
                                const corelane_view *operand, double constant, corelane_error *err);
