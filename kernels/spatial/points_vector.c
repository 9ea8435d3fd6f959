#include "kernels/simd/quads.h"
#include "kernels/spatial/points.h"

enum { L = F32_LANES };

SIMD_INLINE vf32 magnitude(vf32 v) {
    return (vf32)((vi32)v & INT32_MAX);
}

SIMD_INLINE vf32 clamp(vf32 v, float low, float high) {
    return vf32_min(vf32_max(v, vf32_splat(low)), vf32_splat(high));
}

SIMD_INLINE vf32 fold(vf32 x, float n, enum edge edge) {
    x = clamp(x, -0x1p30F, 0x1p30F);
    if (edge == EDGE_SYMMETRIC) {
        vf32 turns = vf32_floor((x + 0.5F) * (0.5F / n) + 0.5F);
        x = vf32_select((x < 0) | (x > n - 1), magnitude(x + 0.5F - turns * (2 * n)) - 0.5F, x);
    }
    return edge == EDGE_ZEROS ? x : clamp(x, 0, n - 1);
}

/* Where a vector of points falls along one axis. */
struct place {
    vi32 index;
    vf32 low, high;
};

SIMD_INLINE struct place place_inside(vf32 x, bool is_linear) {
    vi32 index = __builtin_convertvector(is_linear ? x : x + 0.5F, vi32);
    vf32 distance = x - __builtin_convertvector(index, vf32);
    return (struct place){index, is_linear ? 1 - distance : vf32_splat(1), distance};
}

SIMD_INLINE struct place place_anywhere(vf32 x, int32_t length, enum edge edge, bool is_linear) {
    vi32 last = vi32_splat((int32_t)max_i64(length - 1 - is_linear, 0));
    vf32 zero = {0};
    x = fold(x, (float)length, edge);
    if (!is_linear)
        x = vf32_floor(x + 0.5F);
    vi32 index = __builtin_convertvector(vf32_max(x, zero), vi32);
    index = vi32_select(index < last, index, last);
    vf32 distance = x - __builtin_convertvector(index, vf32);
    return (struct place){index, vf32_max(1 - magnitude(distance), zero),
                          length > 1 ? vf32_max(1 - magnitude(distance - 1), zero) : zero};
}

SIMD_INLINE void locate_points(const struct run *restrict run, bool is_linear,
                               struct points *restrict points) {
    vf32 number = __builtin_convertvector(vi32_lane_numbers(), vf32);
    for (int i = 0; i < run->count; i += L, number += (float)L) {
        vu32 offsets = {0};
        vf32 presence = vf32_splat(1);
#pragma GCC unroll 3
        for (int axis = 0; axis < 3; axis++) {
            const struct line *line = &run->lines[axis];
            vf32 x = line->start + number * line->step;
            /* As unsigned bits, negative floats are above all others. */
            struct place place = vec_any((vu32)x >= (vu32)vf32_splat((float)(line->length - 1)))
                                     ? place_anywhere(x, line->length, run->edge, is_linear)
                                     : place_inside(x, is_linear);
            offsets += (vu32)place.index * line->stride;
            presence *= place.low;
            if (i == 0)
                points->first[axis] = place.index[0];
            if (is_linear) {
                vf32_store(points->low[axis] + i, place.low);
                vf32_store(points->high[axis] + i, place.high);
            }
        }
        vi32_store(points->offsets + i, (vi32)offsets);
        if (!is_linear)
            vf32_store(points->low[0] + i, presence);
    }
}

static void locate(const struct run *run, struct points *points) {
    if (run->is_linear)
        locate_points(run, true, points);
    else
        locate_points(run, false, points);
}

SIMD_INLINE vf32 weigh(const struct points *points, int axis, int64_t i, vf32 low, vf32 high) {
    vf32 low_weight = vf32_load(points->low[axis] + i);
    vf32 high_weight = vf32_load(points->high[axis] + i);
    return vf32_fma((vf32)((vi32)high & (high_weight != 0)), high_weight,
                    (vf32)((vi32)low & (low_weight != 0)) * low_weight);
}

SIMD_INLINE vf32 weigh_plane(const struct points *points, const struct corners *corners, int plane,
                             int64_t i) {
    vf32 rows[2];
    for (int row = 0; row < 2; row++) {
        const float *pairs = corners->pairs[2 * plane + row] + 2 * i;
        vf32 a = vf32_load(pairs), b = vf32_load(pairs + L);
        rows[row] = weigh(points, 2, i, vf32_evens(a, b), vf32_odds(a, b));
    }
    return weigh(points, 1, i, rows[0], rows[1]);
}

static void combine(const struct points *points, const struct corners *corners, int planes,
                    float *out, int count) {
    for (int64_t i = 0; i < count; i += L) {
        vf32 second = planes == 2 ? weigh_plane(points, corners, 1, i) : (vf32){0};
        vf32_store(out + i, weigh(points, 0, i, weigh_plane(points, corners, 0, i), second));
    }
}

const struct point_kernels SIMD_NAME(point_kernels) = {locate, combine};
