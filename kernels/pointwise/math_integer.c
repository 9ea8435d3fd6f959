/* The stages that are exact on 64-bit integers. Sums and products wrap, as NumPy's do. */
#include "kernels/pointwise/rows.h"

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

/* Negative exponents give the whole part: 0, unless the base is 1 or -1. */
static uint64_t power_of(__int128 base, __int128 exponent) {
    if (exponent < 0 && base != 1 && base != -1)
        return 0;
    uint64_t power = 1, factor = (uint64_t)base;
    for (uint64_t rest = (uint64_t)exponent; rest > 0; rest >>= 1, factor *= factor)
        power *= rest & 1 ? factor : 1;
    return power;
}

static __int128 widened(int64_t bits, bool is_unsigned) {
    return is_unsigned ? (__int128)(uint64_t)bits : bits;
}

static uint64_t saturated(__int128 value, bool is_unsigned) {
    return is_unsigned ? (value < 0 ? 0 : (uint64_t)value)
                       : (value > INT64_MAX ? INT64_MAX : (uint64_t)value);
}

#define WIDE_X widened(x, c[UNSIGNED_X] != 0)
#define WIDE_Y widened(y, c[UNSIGNED_Y] != 0)
#define DEFINE(name, formula)                                                                      \
    static void name(const double *restrict c, const void *xs, const void *ys, void *out,          \
                     int64_t count) {                                                              \
        (void)c;                                                                                   \
        for (int64_t i = 0; i < count; i++) {                                                      \
            int64_t x = ((const int64_t *)xs)[i], y = ((const int64_t *)ys)[i];                    \
            (void)y;                                                                               \
            ((uint64_t *)out)[i] = (uint64_t)(formula);                                            \
        }                                                                                          \
    }
DEFINE(add, (uint64_t)x + (uint64_t)y)
DEFINE(subtract, (uint64_t)x - (uint64_t)y)
DEFINE(multiply, (uint64_t)x *(uint64_t)y)
DEFINE(absolute, x < 0 ? -(uint64_t)x : (uint64_t)x)
DEFINE(power, power_of(WIDE_X, WIDE_Y))
DEFINE(keep_if, y == (int64_t)c[0] ? x : 0)
DEFINE(minimum, saturated(WIDE_X < WIDE_Y ? WIDE_X : WIDE_Y, c[UNSIGNED_RESULT] != 0))
DEFINE(maximum, saturated(WIDE_X > WIDE_Y ? WIDE_X : WIDE_Y, c[UNSIGNED_RESULT] != 0))
DEFINE(compare, c[WIDE_X < WIDE_Y ? 0 : WIDE_X == WIDE_Y ? 1 : 2] != 0)

corelane_row_fn *integer_math(enum stage_code code, corelane_dtype dtype) {
    static corelane_row_fn *const functions[STAGE_CODE_COUNT] = {
        [STAGE_ADD] = add,
        [STAGE_SUBTRACT] = subtract,
        [STAGE_MULTIPLY] = multiply,
        [STAGE_CLAMP] = clamp_signed,
        [STAGE_BIT_SHIFT] = bit_shift,
        [STAGE_ABS] = absolute,
        [STAGE_POWER] = power,
        [STAGE_KEEP_IF] = keep_if,
        [STAGE_MINIMUM] = minimum,
        [STAGE_MAXIMUM] = maximum,
        [STAGE_COMPARE] = compare,
    };
    return code == STAGE_CLAMP && dtype == CORELANE_UINT64 ? clamp_unsigned : functions[code];
}
