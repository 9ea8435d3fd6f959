#include <math.h>

#include "kernels/spatial/points.h"

static float position(const struct run *run, const struct line *line, int i) {
    float n = (float)line->length;
    float x = fminf(fmaxf(line->start + (float)i * line->step, -0x1p30F), 0x1p30F);
    if (run->edge == EDGE_SYMMETRIC && (x < 0 || x > n - 1))
        x = fabsf(x + 0.5F - floorf((x + 0.5F) * (0.5F / n) + 0.5F) * (2 * n)) - 0.5F;
    if (run->edge != EDGE_ZEROS)
        x = fminf(fmaxf(x, 0), n - 1);
    return run->is_linear ? x : floorf(x + 0.5F);
}

static void locate(const struct run *run, struct points *points) {
    for (int i = run->count - 1; i >= 0; i--) {
        points->offsets[i] = 0;
        for (int axis = 0; axis < 3; axis++) {
            const struct line *line = &run->lines[axis];
            float x = position(run, line, i);
            int64_t last = max_i64(line->length - 1 - run->is_linear, 0);
            points->first[axis] = (int32_t)min_i64((int64_t)fmaxf(x, 0), last);
            points->offsets[i] += (uint32_t)points->first[axis] * line->stride;
            float distance = x - (float)points->first[axis];
            points->low[axis][i] = fmaxf(1 - fabsf(distance), 0);
            points->high[axis][i] = line->length > 1 ? fmaxf(1 - fabsf(distance - 1), 0) : 0;
        }
        if (!run->is_linear)
            points->low[0][i] *= points->low[1][i] * points->low[2][i];
    }
}

static float weigh(const struct points *points, int axis, int64_t i, float low, float high) {
    return (points->low[axis][i] != 0 ? low * points->low[axis][i] : 0) +
           (points->high[axis][i] != 0 ? high * points->high[axis][i] : 0);
}

static void combine(const struct points *points, const struct corners *corners, int planes,
                    float *out, int count) {
    for (int64_t i = 0; i < count; i++) {
        float rows[4] = {0};
        for (int row = 0; row < 2 * planes; row++)
            rows[row] =
                weigh(points, 2, i, corners->pairs[row][2 * i], corners->pairs[row][2 * i + 1]);
        out[i] = weigh(points, 0, i, weigh(points, 1, i, rows[0], rows[1]),
                       weigh(points, 1, i, rows[2], rows[3]));
    }
}

const struct point_kernels point_kernels_plain = {locate, combine};
