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

SIMD_INLINE void locate_points(struct line line, bool is_inside, struct points *points, int count) {
    vi32 last = vi32_splat((int32_t)max_i64(line.length - 1 - line.is_linear, 0));
    vf32 zero = {0}, number = zero, has_next = vf32_splat(line.length > 1);
    for (int lane = 0; lane < L; lane++)
        number[lane] = (float)lane;
    for (int i = 0; i < count; i += L, number += (float)L) {
        vf32 x = line.start + number * line.step;
        if (!is_inside)
            x = fold(x, (float)line.length, line.edge);
        if (!line.is_linear)
            x = vf32_floor(x + 0.5F);
        vi32 index = __builtin_convertvector(is_inside ? x : vf32_max(x, zero), vi32);
        if (!is_inside)
            index = vi32_select(index < last, index, last);
        vf32 distance = x - __builtin_convertvector(index, vf32), low = 1 - magnitude(distance);
        vi32_store(points->index + i, index);
        vf32_store(points->low + i, is_inside ? low : vf32_max(low, zero));
        vf32_store(points->high + i,
                   is_inside ? 1 - low : vf32_max(1 - magnitude(distance - 1), zero) * has_next);
    }
}

static void locate(const struct line *line, struct points *points, int count) {
    float end = line->start + (float)(count - 1) * line->step, limit = (float)line->length - 1;
    if (line->start >= 0 && line->start < limit && end >= 0 && end < limit)
        locate_points(*line, true, points, count);
    else
        locate_points(*line, false, points, count);
}

SIMD_INLINE vf32 weigh(const struct points *axis, int i, vf32 low, vf32 high) {
    vf32 low_weight = vf32_load(axis->low + i), high_weight = vf32_load(axis->high + i);
    return vf32_fma((vf32)((vi32)high & (high_weight != 0)), high_weight,
                    (vf32)((vi32)low & (low_weight != 0)) * low_weight);
}

SIMD_INLINE vf32 weigh_plane(const struct points *axes, const struct corners *corners, int plane,
                             int i) {
    vf32 rows[2];
    for (int row = 0; row < 2; row++) {
        const float *pairs = corners->pairs[2 * plane + row] + 2 * i;
        vf32 a = vf32_load(pairs), b = vf32_load(pairs + L);
        rows[row] = weigh(&axes[2], i, vf32_evens(a, b), vf32_odds(a, b));
    }
    return weigh(&axes[1], i, rows[0], rows[1]);
}

static void combine(const struct points *axes, const struct corners *corners, int planes,
                    float *out, int count) {
    for (int i = 0; i < count; i += L) {
        vf32 second = planes == 2 ? weigh_plane(axes, corners, 1, i) : (vf32){0};
        vf32_store(out + i, weigh(&axes[0], i, weigh_plane(axes, corners, 0, i), second));
    }
}

const struct point_kernels SIMD_NAME(point_kernels) = {locate, combine};
