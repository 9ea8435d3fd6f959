#include <math.h>

#include "kernels/spatial/points.h"

static void locate(const struct line *line, struct points *points, int count) {
    float n = (float)line->length;
    int32_t last = (int32_t)max_i64(line->length - 1 - line->is_linear, 0);
    for (int i = 0; i < count; i++) {
        float x = fminf(fmaxf(line->start + (float)i * line->step, -0x1p30F), 0x1p30F);
        if (line->edge == EDGE_SYMMETRIC && (x < 0 || x > n - 1))
            x = fabsf(x + 0.5F - floorf((x + 0.5F) * (0.5F / n) + 0.5F) * (2 * n)) - 0.5F;
        if (line->edge != EDGE_ZEROS)
            x = fminf(fmaxf(x, 0), n - 1);
        if (!line->is_linear)
            x = floorf(x + 0.5F);
        points->index[i] = (int32_t)min_i64((int64_t)fmaxf(x, 0), last);
        float distance = x - (float)points->index[i];
        points->low[i] = fmaxf(1 - fabsf(distance), 0);
        points->high[i] = line->length > 1 ? fmaxf(1 - fabsf(distance - 1), 0) : 0;
    }
}

static float weigh(const struct points *axis, int i, float low, float high) {
    return (axis->low[i] != 0 ? low * axis->low[i] : 0) +
           (axis->high[i] != 0 ? high * axis->high[i] : 0);
}

static void combine(const struct points *axes, const struct corners *corners, int planes,
                    float *out, int count) {
    for (int i = 0; i < count; i++) {
        float rows[4] = {0};
        for (int row = 0; row < 2 * planes; row++)
            rows[row] =
                weigh(&axes[2], i, corners->pairs[row][2 * i], corners->pairs[row][2 * i + 1]);
        out[i] = weigh(&axes[0], i, weigh(&axes[1], i, rows[0], rows[1]),
                       weigh(&axes[1], i, rows[2], rows[3]));
    }
}

const struct point_kernels point_kernels_plain = {locate, combine};
