#include <math.h>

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
    for (int i = run->count - 1; i >= 0; i--) {
        points->offsets[i] = 0;
        for (int axis = 0; axis < 3; axis++) {
            const struct line *line = &run->lines[axis];
            double x = position(run, line, i);
            int64_t last = max_i64(line->length - 1 - run->is_linear, 0);
            points->first[axis] = (int32_t)min_i64((int64_t)fmax(x, 0), last);
            points->offsets[i] += (uint32_t)points->first[axis] * line->stride;
            double distance = x - points->first[axis];
            points->low[axis][i] = (float)fmax(1 - fabs(distance), 0);
            points->high[axis][i] = line->length > 1 ? (float)fmax(1 - fabs(distance - 1), 0) : 0;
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
