/* The inner loops of a general warp, each over a run of points that lie on a line. */
#pragma once

#include "kernels/simd/isa.h"
#include "kernels/spatial/taps.h"

/* Every array has room for this many points, and a kernel may read and write up to the next
 * multiple of POINTS_STEP. */
#define POINTS_MAX 128
#define POINTS_STEP 16

/* Point i lies at start + i * step along an axis of `length`. */
struct line {
    float start, step;
    int32_t length;
    enum edge edge; /* zeros, repeat or symmetric */
    bool is_linear;
};

/* Where points fall along one axis: `low` weighs element `index`, and `high` the next, which exists
 * unless the axis has only one. A nearest point has a `low` of 1, or of 0 if it is outside. */
struct points {
    int32_t index[POINTS_MAX];
    float low[POINTS_MAX], high[POINTS_MAX];
};

/* For each of the four rows around a point, with Y changing fastest, its two neighbours along X. */
struct corners {
    float pairs[4][2 * POINTS_MAX];
};

struct point_kernels {
    void (*locate)(const struct line *line, struct points *points, int count);
    /* Weighs the corners of one plane or two by `axes`, which are Z, Y and X. A corner of weight
     * zero has no effect, whatever it holds. */
    void (*combine)(const struct points *axes, const struct corners *corners, int planes,
                    float *out, int count);
};
ISA_DECLARE(point_kernels)
