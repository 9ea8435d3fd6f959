/* The inner loops of a general warp, each over a run of points that lie on a line. */
#pragma once

#include "kernels/simd/isa.h"
#include "kernels/spatial/taps.h"

/* Every array has room for this many points, and a kernel may read and write up to the next
 * multiple of POINTS_STEP. */
#define POINTS_MAX 128
#define POINTS_STEP 16

/* Positions are in units of 2^-32 of an element. Weights have the fraction's high bits. */
#define WEIGHT_BITS 24

/* The halves of i * step, for each point i of a run. */
struct line_steps {
    int32_t wholes[POINTS_MAX];
    uint32_t fractions[POINTS_MAX];
};

static inline void line_steps_fill(struct line_steps *steps, int64_t step) {
    for (uint64_t i = 0; i < POINTS_MAX; i++) {
        steps->wholes[i] = (int32_t)(i * (uint64_t)step >> 32);
        steps->fractions[i] = (uint32_t)(i * (uint64_t)step);
    }
}

/* Point i lies at start + i * step along an axis of `length`. A nearest point takes the element of
 * its position's whole part. */
struct line {
    int64_t start;
    const struct line_steps *steps;
    int32_t length;
    uint32_t stride; /* the low bits of the axis's, in bytes */
};

/* A run of points, by the input's Z, Y and X. */
struct run {
    struct line lines[3];
    corelane_edge edge; /* constant, repeat or symmetric */
    bool is_linear;
    int count;
};

/* Where the points fall. Along each axis, `low` weighs the element that the offset leads to and
 * `high` the next, which exists unless the axis has only one. Nearest points have only low[0],
 * which is 1, or 0 outside the input. */
struct points {
    int32_t offsets[POINTS_MAX]; /* in bytes from point 0's element, and 0 past the last point */
    float low[3][POINTS_MAX], high[3][POINTS_MAX];
    int32_t first[3]; /* the index of point 0's element */
};

/* For each of the four rows around a point, with Y changing fastest, its two neighbours along X. */
struct corners {
    float pairs[4][2 * POINTS_MAX];
};

/* An input of float32 whose elements are adjacent along X. */
struct float_rows {
    const char *first; /* point 0's element */
    int64_t plane_stride, row_stride;
    int64_t ahead_bytes; /* from a point's element to what should be prefetched */
};

struct point_kernels {
    void (*locate)(const struct run *run, struct points *points);
    /* Weighs the corners of one plane or two. A corner of weight zero has no effect, whatever it
     * holds. */
    void (*combine)(const struct points *points, const struct corners *corners, int planes,
                    float *out, int count);
    /* The same, with the corners read where they lie. It writes only `count` values. */
    void (*sample)(const struct points *points, const struct float_rows *in, int planes, void *out,
                   int count);
};
ISA_DECLARE(point_kernels)
