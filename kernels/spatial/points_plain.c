#include <math.h>
#include <string.h>

#include "kernels/spatial/points.h"

static void bend(const struct bends *bends, const struct line_steps straight[3],
                 struct line_steps bent[3], int count) {
    for (int place = 0; place < 3; place++) {
        for (int i = 0; i < count; i++) {
            double shift = 0;
            for (int axis = 0; axis < bends->axes; axis++) {
                double limit = bends->limits[axis];
                shift += bends->factors[place][axis] *
                         fmin(fmax((double)bends->displacements[axis][i], -limit), limit);
            }
            int64_t step = line_steps_get(&straight[place], i) + llrint(shift * 0x1p32);
            bent[place].wholes[i] = (int32_t)(step >> 32);
            bent[place].fractions[i] = (uint32_t)step;
        }
    }
}

/* The position of point i once the edge has moved it, cut to the bits that weights have. */
static double position(const struct run *run, const struct line *line, int i) {
    int64_t step = line_steps_get(line->steps, i);
    int bits = run->is_linear ? WEIGHT_BITS : 0;
    int64_t one = (int64_t)1 << bits, n = line->length, x = (line->start + step) >> (32 - bits);
    if (run->edge == CORELANE_EDGE_SYMMETRIC) {
        int64_t period = 2 * n * one;
        x = (x % period + period) % period;
        x = min_i64(x, period - one - x);
    }
    if (run->edge == CORELANE_EDGE_REFLECT && n > 1) {
        int64_t period = 2 * (n - 1) * one;
        x = (x % period + period) % period;
        x = min_i64(x, period - x);
    }
    if (run->edge != CORELANE_EDGE_CONSTANT)
        x = min_i64(max_i64(x, 0), (n - 1) * one);
    return (double)x / (double)one;
}

static void locate(const struct run *run, struct points *points) {
    uint32_t offsets[POINTS_MAX] = {0};
    points->are_inside = false;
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

static void sample(const struct points *points, const struct input_rows *in, int planes, void *out,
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

static void sample_interpolant(const struct points *points, const struct input_rows *in,
                               const struct interpolant *interpolant, int axes, void *out,
                               int count) {
    int taps[3];
    for (int64_t i = 0; i < count; i++) {
        double weights[3][INTERPOLANT_MAX_TAPS] = {{1}, {1}}, sum = 0;
        for (int place = 0; place < 3; place++) {
            taps[place] = place < 3 - axes ? 1 : interpolant->taps;
            if (taps[place] > 1)
                interpolant_weights(interpolant, interpolant->lead + points->high[place][i],
                                    weights[place]);
        }
        for (int z = 0; z < taps[0]; z++) {
            for (int y = 0; y < taps[1]; y++) {
                const char *row =
                    in->first + points->offsets[i] + z * in->plane_stride + y * in->row_stride;
                for (int x = 0; x < taps[2]; x++)
                    sum += weights[0][z] * weights[1][y] * weights[2][x] * ((const float *)row)[x];
            }
        }
        memcpy((float *)out + i, &(float){(float)sum}, sizeof(float));
    }
}

static void vote(const struct points *points, const struct input_rows *in, int size, void *out,
                 int count) {
    for (int64_t i = 0; i < count; i++) {
        enum { CORNERS = 8 };
        uint64_t values[CORNERS + 1] = {0}, winner = 0;
        int64_t weights[CORNERS + 1], most = -1;
        weights[CORNERS] = 1 << 3 * VOTE_BITS;
        for (int k = 0; k < CORNERS; k++) {
            const char *row = in->first + points->offsets[i] + k / 4 * in->plane_stride +
                              k / 2 % 2 * in->row_stride;
            memcpy(&values[k], k % 2 ? row + size : row, (size_t)size);
            weights[k] = 1;
            for (int axis = 0; axis < 3; axis++)
                weights[k] *= lrintf((k >> (2 - axis) & 1 ? points->high : points->low)[axis][i] *
                                     (1 << VOTE_BITS));
            weights[CORNERS] -= weights[k];
        }
        for (int k = 0; k <= CORNERS; k++) {
            int64_t sum = 0;
            for (int other = 0; other <= CORNERS; other++)
                sum += values[other] == values[k] ? weights[other] : 0;
            if (sum > most || (sum == most && values[k] < winner)) {
                most = sum;
                winner = values[k];
            }
        }
        memcpy((char *)out + i * size, &winner, (size_t)size);
    }
}

const struct point_kernels point_kernels_plain = {bend, locate, combine, sample, sample_interpolant,
                                                  vote};
