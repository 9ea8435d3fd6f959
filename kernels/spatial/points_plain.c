#include <math.h>
#include <string.h>

#include "kernels/spatial/points.h"

/* The position of point i once the edge has moved it, cut to the bits that weights have. */
static double position(const struct run *run, const struct line *line, int i) {
    int64_t step = line->steps->wholes[i] * ((int64_t)1 << 32) + line->steps->fractions[i];
    int bits = run->is_linear ? WEIGHT_BITS : 0;
    int64_t one = (int64_t)1 << bits, n = line->length, x = (line->start + step) >> (32 - bits);
    if (run->edge == CORELANE_EDGE_SYMMETRIC) {
        int64_t period = 2 * n * one;
        x = (x % period + period) % period;
        x = min_i64(x, period - one - x);
    }
    if (run->edge != CORELANE_EDGE_CONSTANT)
        x = min_i64(max_i64(x, 0), (n - 1) * one);
    return (double)x / (double)one;
}

static void locate(const struct run *run, struct points *points) {
    uint32_t offsets[POINTS_MAX] = {0};
    for (int i = run->count - 1; i >= 0; i--) {
        for (int axis = 0; axis < 3; axis++) {
            const struct line *line = &run->lines[axis];
            double x = position(run, line, i);
            int64_t last = max_i64(line->length - 1 - run->is_linear, 0);
            points->first[axis] = (int32_t)min_i64((int64_t)fmax(x, 0), last);
            offsets[i] += (uint32_t)points->first[axis] * line->stride;
            double distance = x - points->first[axis];
            points->low[axis][i] = (float)fmax(1 - fabs(distance), 0);
            points->high[axis][i] = line->length > 1 ? (float)fmax(1 - fabs(distance - 1), 0) : 0;
        }
        if (!run->is_linear)
            points->low[0][i] *= points->low[1][i] * points->low[2][i];
    }
    for (int i = 0; i < POINTS_MAX; i++)
        points->offsets[i] = i < run->count ? (int32_t)(offsets[i] - offsets[0]) : 0;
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

static void sample(const struct points *points, const struct float_rows *in, int planes, void *out,
                   int count) {
    struct corners corners;
    float values[POINTS_MAX];
    for (int64_t i = 0; i < count; i++)
        for (int row = 0; row < 2 * planes; row++)
            memcpy(&corners.pairs[row][2 * i],
                   in->first + points->offsets[i] + row / 2 * in->plane_stride +
                       row % 2 * in->row_stride,
                   2 * sizeof(float));
    combine(points, &corners, planes, values, count);
    memcpy(out, values, (size_t)count * sizeof(float));
}

const struct point_kernels point_kernels_plain = {locate, combine, sample};
