#include "kernels/intensity/curves.h"
#include "kernels/simd/exp.h"

/* Vectors that go through a sum together, so that none waits for its own. */
#define GROUP 4
#define GROUP_LENGTH ((int64_t)GROUP * F32_LANES)

/* Each piece adds the share of its rise that lies below the element, so nothing is looked up. */
SIMD_INLINE void curve_group(const double *constants, const float *rises, const float *in,
                             float *out) {
    vf32 low = vf32_splat((float)constants[CURVE_LOW]), places[GROUP], sums[GROUP];
    for (int64_t v = 0; v < GROUP; v++) {
        places[v] = (vf32_load(in + v * F32_LANES) - low) / (float)constants[CURVE_PIECE_WIDTH];
        sums[v] = (vf32){0};
    }
    for (int piece = 0; piece < (int)constants[CURVE_PIECE_COUNT]; piece++) {
#pragma GCC unroll 4
        for (int v = 0; v < GROUP; v++) {
            vf32 share = vf32_min(vf32_splat(1), vf32_max((vf32){0}, places[v] - (float)piece));
            sums[v] = vf32_fma(share, vf32_splat(rises[piece]), sums[v]);
        }
    }
    for (int64_t v = 0; v < GROUP; v++)
        vf32_store(out + v * F32_LANES, sums[v] + low);
}

static void curve(const double *constants, const void *in, const void *unused, void *out,
                  int64_t count) {
    (void)unused;
    float rises[CURVE_MAX_POINTS];
    for (int piece = 0; piece < (int)constants[CURVE_PIECE_COUNT]; piece++)
        rises[piece] = (float)constants[CURVE_RISES + piece];
    int64_t at = 0;
    for (; at + GROUP_LENGTH <= count; at += GROUP_LENGTH)
        curve_group(constants, rises, (const float *)in + at, (float *)out + at);
    if (at == count)
        return;
    float rest[GROUP_LENGTH] = {0};
    memcpy(rest, (const float *)in + at, (size_t)(count - at) * sizeof(float));
    curve_group(constants, rises, rest, rest);
    memcpy((float *)out + at, rest, (size_t)(count - at) * sizeof(float));
}

#define FOUR_OF(of, n) (float)of(n), (float)of((n) + 1), (float)of((n) + 2), (float)of((n) + 3)
#define SIXTEEN_OF(of) FOUR_OF(of, 0), FOUR_OF(of, 4), FOUR_OF(of, 8), FOUR_OF(of, 12)

SIMD_INLINE vf32 bias_at(const struct bias_row *row, vi32 index) {
    static const float rises[] = {SIXTEEN_OF(LEGENDRE_RISE)}, falls[] = {SIXTEEN_OF(LEGENDRE_FALL)};
    _Static_assert(COUNT_OF(rises) == BIAS_MAX_DEGREE, "one step of the recursion for each degree");
    vf32 t = __builtin_convertvector(index, vf32) * row->spacing - 1;
    vf32 before = {0}, now = vf32_splat(1), sum = vf32_splat(row->weights[0]), power;
    for (int n = 0; n < row->degree; n++) {
        vf32 next = vf32_fma(t * rises[n], now, before * -falls[n]);
        sum = vf32_fma(next, vf32_splat(row->weights[n + 1]), sum);
        before = now;
        now = next;
    }
    vf32 fraction =
        vf32_exp_parts(vf32_min(vf32_splat(89), vf32_max(vf32_splat(-87), sum)), &power);
    return fraction * power;
}

static void bias(const struct bias_row *row, int64_t first, float *values, int64_t count) {
    vi32 index = {0};
    for (int i = 0; i < F32_LANES; i++)
        index[i] = (int32_t)first + i;
    for (; count >= F32_LANES; count -= F32_LANES, values += F32_LANES, index += F32_LANES)
        vf32_store(values, vf32_load(values) * bias_at(row, index));
    if (count > 0)
        vf32_store_first(values, vf32_load_first(values, count) * bias_at(row, index), count);
}

const struct curve_kernels SIMD_NAME(curve_kernels) = {curve, bias};
