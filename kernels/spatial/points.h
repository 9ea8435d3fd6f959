/* The inner loops of a general warp, each over a run of points along one row of its output. */
#pragma once

#include "kernels/simd/isa.h"
#include "kernels/spatial/taps.h"

/* Every array has room for this many points, and a kernel may read and write up to the next
 * multiple of POINTS_STEP. */
#define POINTS_MAX 128
#define POINTS_STEP 16

/* Positions are in units of 2^-32 of an element. Weights have the fraction's high bits. */
#define WEIGHT_BITS 24
/* A vote rounds each axis's weights to this many bits, so that its sums are exact in any order. */
#define VOTE_BITS 10

/* The halves of how far each point i of a run lies from its start: i * step, unless it is bent. */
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

static inline int64_t line_steps_get(const struct line_steps *steps, int i) {
    return steps->wholes[i] * ((int64_t)1 << 32) + steps->fractions[i];
}

/* Point i lies at start + steps[i] along an axis of `length`. A nearest point takes the element of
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
    corelane_edge edge; /* constant, replicate, symmetric or reflect */
    bool is_linear;
    bool is_bent;
    int count;
};

/* How far a run's points are displaced along each axis of the output, and how that moves them. */
struct bends {
    int axes;
    const float *displacements[3];
    float limits[3];     /* a displacement is cut to this size */
    float factors[3][3]; /* by the input's Z, Y and X, and then by the output's axis */
};

/* Where the points fall. Along each axis, `low` weighs the element that the offset leads to and
 * `high` the next, which exists unless the axis has only one. Nearest points have only low[0],
 * which is 1, or 0 outside the input. */
struct points {
    int32_t offsets[POINTS_MAX]; /* in bytes from point 0's element, and 0 past the last point */
    float low[3][POINTS_MAX], high[3][POINTS_MAX];
    int32_t first[3]; /* the index of point 0's element */
    bool are_inside;  /* if set, no point needed the edge rule */
};

/* For each of the four rows around a point, with Y changing fastest, its two neighbours along X. */
struct corners {
    float pairs[4][2 * POINTS_MAX];
};

/* An input whose elements are adjacent along X. */
struct input_rows {
    const char *first; /* point 0's element */
    int64_t plane_stride, row_stride;
    int64_t ahead_bytes; /* from a point's element to what should be prefetched */
};

struct point_kernels {
    void (*bend)(const struct bends *bends, const struct line_steps straight[3],
                 struct line_steps bent[3], int count);
    void (*locate)(const struct run *run, struct points *points);
    /* Weighs the corners of one plane or two. A corner of weight zero has no effect, whatever it
     * holds. */
    void (*combine)(const struct points *points, const struct corners *corners, int planes,
                    float *out, int count);
    /* The same, with corners of float32 read where they lie. It writes only `count` values. */
    void (*sample)(const struct points *points, const struct input_rows *in, int planes, void *out,
                   int count);
    /* Weighs the coefficients of an interpolant along the last `axes` of Z, Y and X. Linear points
     * say where the first is, and `high` is the fraction. INTERPOLANT_LANES floats of each row are
     * read. */
    void (*sample_interpolant)(const struct points *points, const struct input_rows *in,
                               const struct interpolant *interpolant, int axes, void *out,
                               int count);
    /* Gives each linear point the value whose corners have the most weight, where the outside
     * counts for 0. Elements have `size` bytes. They are compared as unsigned integers, and the
     * lowest wins a tie. */
    void (*vote)(const struct points *points, const struct input_rows *in, int size, void *out,
                 int count);
};
ISA_DECLARE(point_kernels)
