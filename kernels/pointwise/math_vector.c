/* The stages' arithmetic. A row's last elements go through the same code as the rest, in a padded
 * vector, so a result does not depend on where a tile ends. */
#include <float.h>
#include <math.h>

#include "kernels/pointwise/rows.h"
#include "kernels/simd/log.h"

/* Defines `function`, which applies `of` to vectors of x and y and the constants c[0 .. used). */
#define DEFINE_LOOP(vec, type, function, used, of, store)                                          \
    static void function(const double *constants, const void *xs, const void *ys, void *out,       \
                         int64_t count) {                                                          \
        vec c[(used) + 1] = {0};                                                                   \
        for (int i = 0; i != (used); i++)                                                          \
            c[i] = vec##_splat((type)constants[i]);                                                \
        const char *x = xs, *y = ys;                                                               \
        int64_t at = 0, bytes = count * (int64_t)sizeof(type);                                     \
        _Pragma("GCC unroll 2") for (; at + VEC_BYTES <= bytes; at += VEC_BYTES)                   \
            store((char *)out + at, of(vec##_load(x + at), vec##_load(y + at), c));                \
        int64_t rest = (bytes - at) / (int64_t)sizeof(type);                                       \
        if (rest > 0) {                                                                            \
            vec last = of(vec##_load_first(x + at, rest), vec##_load_first(y + at, rest), c);      \
            vec##_store_first((char *)out + at, last, rest);                                       \
        }                                                                                          \
    }
#define DEFINE_FOR(vec, type, function, used, formula)                                             \
    SIMD_INLINE vec function##_of(vec x, vec y, const vec *c) {                                    \
        (void)y, (void)c;                                                                          \
        return formula;                                                                            \
    }                                                                                              \
    DEFINE_LOOP(vec, type, function, used, function##_of, vec##_store)
#define DEFINE_F32(name, used, formula)                                                            \
    DEFINE_FOR(vf32, float, name##_f32, used, formula)                                             \
    DEFINE_LOOP(vf32, float, name##_f32_streamed, used, name##_f32_of, vec_stream)
#define DEFINE(name, used, formula)                                                                \
    DEFINE_F32(name, used, formula) DEFINE_FOR(vf64, double, name##_f64, used, formula)

/* The function for x's type. */
#define TYPED(name) _Generic(x, vf32 : vf32_##name, vf64 : vf64_##name)
/* Keeps a NaN, since min and max then give their second argument. */
#define CLAMPED(value, low, high) TYPED(min)(high, TYPED(max)(low, value))

SIMD_INLINE vf32 vf32_sigmoid(vf32 x) {
    vf32 power, fraction = vf32_exp_parts(CLAMPED(-x, vf32_splat(-40), vf32_splat(89)), &power);
    return 1 / vf32_fma(fraction, power, vf32_splat(1));
}

SIMD_INLINE vf64 vf64_sigmoid(vf64 x) {
    vf64 power, fraction = vf64_exp_parts(CLAMPED(-x, vf64_splat(-80), vf64_splat(710)), &power);
    return 1 / vf64_fma(fraction, power, vf64_splat(1));
}

/* For x in [0, 1] and a positive exponent. */
SIMD_INLINE vf32 vf32_gamma(vf32 x, vf32 exponent) {
    vf32 logarithm = CLAMPED(exponent * vf32_log_normal(x), vf32_splat(-80), vf32_splat(88));
    vf32 power, fraction = vf32_exp_parts(logarithm, &power);
    return vf32_select(x >= FLT_MIN, fraction * power, x);
}

/* From `big` on every number is whole, so adding it rounds a smaller one. */
#define DEFINE_ROUND(vec, mask, big)                                                               \
    SIMD_INLINE vec vec##_round(vec x) {                                                           \
        mask sign = (mask)x & (mask)vec##_splat(-0.0F);                                            \
        vec size = (vec)((mask)x ^ sign);                                                          \
        return (vec)((mask)vec##_select(size < (big), size + (big) - (big), size) | sign);         \
    }
DEFINE_ROUND(vf32, vi32, 0x1p23F)
DEFINE_ROUND(vf64, vi64, 0x1p52)

#define ABS(value)                                                                                 \
    ((__typeof__(value))((__typeof__(x < y))(value) & ~(__typeof__(x < y))TYPED(splat)(-0.0F)))

/* e^(y ln x) in float64 is exact to float32's last bit. The special cases are those of C's pow. */
SIMD_INLINE vf32 vf32_power(vf32 x, vf32 y) {
    if (!vec_any(y != 2))
        return x * x;
    typedef double vwide __attribute__((vector_size(2 * VEC_BYTES)));
    union {
        vwide all;
        vf64 halves[2];
    } base = {__builtin_convertvector(ABS(x), vwide)},
      exponent = {__builtin_convertvector(y, vwide)};
    for (int i = 0; i < 2; i++)
        base.halves[i] = vf64_exp(exponent.halves[i] * vf64_log(base.halves[i]));
    vf32 size = __builtin_convertvector(base.all, vf32);
    size = vf32_select((y == 0) | (x == 1) | ((x == -1) & (y <= INFINITY)), vf32_splat(1), size);
    vi32 is_whole = vf32_round(y) == y, is_odd = is_whole & (vf32_round(y / 2) != y / 2);
    vf32 power = vf32_select(is_odd & ((vi32)x < 0), -size, size);
    power = vf32_select(~is_whole & (x < 0) & (x > -INFINITY), vf32_splat(NAN), power);
    return vf32_select(y == 2, x * x, power);
}

/* There is no wider type to work in, so all but squares are left to the C library. */
SIMD_INLINE vf64 vf64_power(vf64 x, vf64 y) {
    vf64 power = x * x;
    for (int i = 0; vec_any((vi32)(y != 2)) && i < F64_LANES; i++)
        power[i] = y[i] == 2 ? power[i] : pow(x[i], y[i]);
    return power;
}

DEFINE(add, 0, x + y)
DEFINE(subtract, 0, x - y)
DEFINE(multiply, 0, (x) * (y))
DEFINE(divide, 0, x / y)
DEFINE(sigmoid, 0, TYPED(sigmoid)(x))
DEFINE(sigmoid_backward, 0, (x) * (1 - y) * y)
DEFINE(clamp, 2, CLAMPED(x, c[0], c[1]))
DEFINE(scale, 1, c[0] * x)
DEFINE(shift, 1, x + c[0])
DEFINE(normalize, 2, (x - c[0]) / c[1])
DEFINE(normalize_nonzero, 2, TYPED(select)(x == 0, x, (x - c[0]) / c[1]))
DEFINE(range, 6, CLAMPED((x - c[0]) / c[1] * c[2] + c[3], c[4], c[5]))
DEFINE(threshold, 1, TYPED(select)(x >= c[0], TYPED(splat)(1), TYPED(splat)(0)))
DEFINE(round, 0, TYPED(round)(x))
DEFINE(keep_above, 2, TYPED(select)(x > c[0], x, c[1]))
DEFINE(keep_below, 2, TYPED(select)(x < c[0], x, c[1]))
DEFINE(mask, 1, (x)*TYPED(select)(y > c[0], TYPED(splat)(1), TYPED(splat)(0)))
DEFINE(subtract_nonzero, 0, TYPED(select)(x == 0, x, x - y))
DEFINE(divide_unless_zero, 0, TYPED(select)(y == 0, x, x / y))
DEFINE(sharpen, 1, y + c[0] * (y - x))
DEFINE(exp, 0, TYPED(exp)(x))
DEFINE(log, 0, TYPED(log)(x))
DEFINE(sqrt, 0, TYPED(sqrt)(x))
DEFINE(abs, 0, ABS(x))
DEFINE(power, 0, TYPED(power)(x, y))
DEFINE(minimum, 0, TYPED(select)((x < y) | (x != x), x, y))
DEFINE(maximum, 0, TYPED(select)((x > y) | (x != x), x, y))
DEFINE(compare, 4,
       TYPED(select)(x < y, c[0], TYPED(select)(x == y, c[1], TYPED(select)(x > y, c[2], c[3]))))
DEFINE(keep_if, 1, TYPED(select)(y == c[0], x, TYPED(splat)(-0.0F)))
DEFINE_F32(gamma, 5, vf32_gamma((x - c[0]) / c[1], c[2]) * c[3] + c[4])

/* Threefry-2x32 with a counter in each lane. The plain twin calls Random123's. */
SIMD_INLINE void threefry(vu32 *a, vu32 *b, uint64_t key) {
    static const int turns[] = {13, 15, 26, 6, 17, 29, 16, 24};
    uint32_t low = (uint32_t)key, high = (uint32_t)(key >> 32);
    const uint32_t words[] = {low, high, 0x1bd11bda ^ low ^ high};
#pragma GCC unroll 16
    for (uint32_t round = 0; round < NORMAL_ROUNDS; round++) {
        if (round % 4 == 0) {
            *a += words[round / 4 % 3];
            *b += words[(round / 4 + 1) % 3] + round / 4;
        }
        *a += *b;
        *b = (*b << turns[round % 8] | *b >> (32 - turns[round % 8])) ^ *a;
    }
}

SIMD_INLINE vf32 box_muller(vu32 a, vu32 b) {
    static const float sine_terms[] = {-1.0F / 39916800, 1.0F / 362880, -1.0F / 5040,
                                       1.0F / 120,       -1.0F / 6,     1};
    vf32 share = __builtin_convertvector((vi32)(a >> 1 | 1), vf32) * 0x1p-31F;
    vf32 angle = __builtin_convertvector((vi32)b, vf32) * (float)(M_PI * 0x1p-32);
    return vf32_sqrt(-2 * vf32_log_normal(share)) * angle *
           vf32_polynomial(angle * angle, sine_terms, COUNT_OF(sine_terms));
}

SIMD_INLINE void draw(bool is_normal, uint64_t key, int64_t first, int64_t step, float *out,
                      int64_t count) {
    /* Two short loops over a batch overlap far better than one long chain of dependent steps. */
    enum { BATCH = 16 };
    vu32 low = {0}, high = {0}, a[BATCH], b[BATCH];
    for (int i = 0; i < F32_LANES; i++) {
        low[i] = (uint32_t)(first + i * step);
        high[i] = (uint32_t)((uint64_t)(first + i * step) >> 32);
    }
    uint64_t leap = (uint64_t)(step * F32_LANES);
    while (count > 0) {
        int64_t vectors = min_i64(BATCH, (count + F32_LANES - 1) / F32_LANES);
        for (int64_t i = 0; i < vectors; i++) {
            a[i] = low;
            b[i] = high;
            threefry(&a[i], &b[i], key);
            low += (uint32_t)leap;
            high += (uint32_t)(leap >> 32) - (vu32)(low < (uint32_t)leap);
        }
        for (int64_t i = 0; i < vectors; i++, count -= F32_LANES) {
            vf32 draws = is_normal ? box_muller(a[i], b[i])
                                   : __builtin_convertvector((vi32)a[i], vf32) * 0x1p-31F;
            if (count < F32_LANES) {
                vf32_store_first(out, draws, count);
                return;
            }
            vf32_store(out, draws);
            out += F32_LANES;
        }
    }
}

static void normal(uint64_t key, int64_t first, int64_t step, float *out, int64_t count) {
    draw(true, key, first, step, out, count);
}

static void uniform(uint64_t key, int64_t first, int64_t step, float *out, int64_t count) {
    draw(false, key, first, step, out, count);
}

const struct math_kernels SIMD_NAME(math_kernels) = MATH_KERNELS(f32_streamed);
