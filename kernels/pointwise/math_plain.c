#include <Random123/threefry.h>
#include <tgmath.h>

#include "kernels/pointwise/rows.h"

#define CLAMPED(value, low, high)                                                                  \
    ((value) < (low) || (low) > (high) ? (isnan(value) ? (value) : fmin(low, high))                \
     : (value) > (high)                ? (high)                                                    \
                                       : (value))

#define DEFINE_FOR(type, name, formula)                                                            \
    static void name(const double *constants, const void *xs, const void *ys, void *out,           \
                     int64_t count) {                                                              \
        typedef type real;                                                                         \
        (void)constants;                                                                           \
        for (int64_t i = 0; i < count; i++) {                                                      \
            real x = ((const real *)xs)[i], y = ((const real *)ys)[i];                             \
            (void)y;                                                                               \
            ((real *)out)[i] = (real)(formula);                                                    \
        }                                                                                          \
    }
#define DEFINE(name, formula)                                                                      \
    DEFINE_FOR(float, name##_f32, formula) DEFINE_FOR(double, name##_f64, formula)
#define C(i) ((real)constants[i])

DEFINE(add, x + y)
DEFINE(subtract, x - y)
DEFINE(multiply, (x) * (y))
DEFINE(divide, x / y)
DEFINE(sigmoid, 1 / (1 + exp(-(long double)x)))
DEFINE(sigmoid_backward, (x) * (1 - y) * y)
DEFINE(clamp, CLAMPED(x, C(0), C(1)))
DEFINE(scale, C(0) * x)
DEFINE(shift, x + C(0))
DEFINE(normalize, (x - C(0)) / C(1))
DEFINE(normalize_nonzero, x == 0 ? x : (x - C(0)) / C(1))
DEFINE(range, CLAMPED((x - C(0)) / C(1) * C(2) + C(3), C(4), C(5)))
DEFINE(threshold, x >= C(0))
DEFINE(round, rint(x))
DEFINE(keep_above, x > C(0) ? x : C(1))
DEFINE(keep_below, x < C(0) ? x : C(1))
DEFINE(mask, (x) * (y > C(0)))
DEFINE(subtract_nonzero, x == 0 ? x : x - y)
DEFINE(divide_unless_zero, y == 0 ? x : x / y)
DEFINE(sharpen, y + C(0) * (y - x))
DEFINE(exp, exp(x))
DEFINE(log, log(x))
DEFINE(sqrt, sqrt(x))
DEFINE(abs, fabs(x))
DEFINE(power, pow(x, y))
DEFINE(minimum, x < y || isnan(x) ? x : y)
DEFINE(maximum, x > y || isnan(x) ? x : y)
DEFINE(compare, C(x<y ? 0 : x == y ? 1 : x> y ? 2 : 3))
DEFINE(keep_if, y == C(0) ? x : -0.0)
DEFINE_FOR(float, gamma_f32, pow((x - C(0)) / C(1), C(2)) * C(3) + C(4))

static threefry2x32_ctr_t bits_of(uint64_t key, int64_t number) {
    threefry2x32_key_t words = {{(uint32_t)key, (uint32_t)(key >> 32)}};
    threefry2x32_ctr_t counter = {{(uint32_t)number, (uint32_t)((uint64_t)number >> 32)}};
    return threefry2x32_R(NORMAL_ROUNDS, counter, words);
}

/* Box and Muller's transform of the two words that Threefry gives for each draw's number. */
static void normal(uint64_t key, int64_t first, int64_t step, float *out, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        threefry2x32_ctr_t bits = bits_of(key, first + i * step);
        float share = (float)(int32_t)(bits.v[0] >> 1 | 1) * 0x1p-31F;
        float half_turns = (float)(int32_t)bits.v[1] * 0x1p-32F;
        out[i] = (float)(sqrt(-2 * log((double)share)) * sin(M_PI * half_turns));
    }
}

static void uniform(uint64_t key, int64_t first, int64_t step, float *out, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        out[i] = (float)(int32_t)bits_of(key, first + i * step).v[0] * 0x1p-31F;
}

const struct math_kernels math_kernels_plain = MATH_KERNELS(f32);
