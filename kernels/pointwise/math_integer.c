/* The stages that are exact on 64-bit integers. Sums and products wrap, as NumPy's do. */
#include "kernels/pointwise/rows.h"

#define DEFINE_WRAPPING(name, operator)                                                            \
    static void name(const double *constants, const void *x, const void *y, void *out,             \
                     int64_t count) {                                                              \
        (void)constants;                                                                           \
        for (int64_t i = 0; i < count; i++)                                                        \
            ((uint64_t *)out)[i] = ((const uint64_t *)x)[i] operator((const uint64_t *)y)[i];      \
    }
DEFINE_WRAPPING(add, +)
DEFINE_WRAPPING(subtract, -)
DEFINE_WRAPPING(multiply, *)

#define DEFINE_CLAMP(name, type, dtype)                                                            \
    static void name(const double *constants, const void *x, const void *y, void *out,             \
                     int64_t count) {                                                              \
        typedef type whole;                                                                        \
        (void)y;                                                                                   \
        whole bounds[2];                                                                           \
        cast_row(CORELANE_FLOAT64, constants, dtype, bounds, 2);                                   \
        for (int64_t i = 0; i < count; i++) {                                                      \
            whole value = ((const whole *)x)[i];                                                   \
            value = value < bounds[0] ? bounds[0] : value;                                         \
            ((whole *)out)[i] = value > bounds[1] ? bounds[1] : value;                             \
        }                                                                                          \
    }
DEFINE_CLAMP(clamp_signed, int64_t, CORELANE_INT64)
DEFINE_CLAMP(clamp_unsigned, uint64_t, CORELANE_UINT64)

static void bit_shift(const double *constants, const void *x, const void *y, void *out,
                      int64_t count) {
    (void)y;
    int left = constants[0] > 0 ? (int)constants[0] : 0;
    int right = constants[0] < 0 ? (int)-constants[0] : 0;
    for (int64_t i = 0; i < count; i++)
        ((uint64_t *)out)[i] = (uint64_t)(((const int64_t *)x)[i] >> right) << left;
}

corelane_row_fn *integer_math(enum stage_code code, corelane_dtype dtype) {
    static corelane_row_fn *const functions[STAGE_CODE_COUNT] = {
        [STAGE_ADD] = add,
        [STAGE_SUBTRACT] = subtract,
        [STAGE_MULTIPLY] = multiply,
        [STAGE_CLAMP] = clamp_signed,
        [STAGE_BIT_SHIFT] = bit_shift,
    };
    return code == STAGE_CLAMP && dtype == CORELANE_UINT64 ? clamp_unsigned : functions[code];
}
