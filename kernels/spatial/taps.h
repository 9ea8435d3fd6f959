/* Resampling along one axis as a table: each output is a weighted sum of adjacent inputs. */
#pragma once

#include "kernels/spatial/input.h"
#include "kernels/spatial/interpolant.h"

#define SIGMA_MAX 1000
/* CORELANE_EDGE_CUT spares positions this close to an end, in elements, which rounding moved. */
#define CUT_TOLERANCE 1e-4

/* How a Gaussian becomes weights. The first three are in the order of APPROX_CHOICES. The last is
 * sampled, and scaled to sum to 1. */
enum approx { APPROX_ERF, APPROX_SAMPLED, APPROX_SCALESPACE, APPROX_NORMALIZED };
#define APPROX_CHOICES "erf|sampled|scalespace"

struct axis_map {
    int64_t in_length, out_length;
    corelane_filter filter;
    corelane_edge edge;

    /* If above 0, the input is stretched to this length as PyTorch's interpolate does, and output
     * j is element j + shift of that. */
    int64_t scaled_length, shift;
    bool align_corners, antialias;
    /* If above 0, what is stretched is the input shrunk to this length by nearest-exact. The
     * stretch is then linear. */
    int64_t coarse_length;

    /* Otherwise output j samples position offset + j * step, by any filter but area and vote. */
    double offset, step;
    bool is_cut; /* a position beyond the first or the last element gives 0 */
    /* The outputs are an interpolant's coefficients, not its values. The positions are whole. */
    bool gives_coefficients;

    /* If above 0, the input is first blurred, with zeros or a mirror beyond its ends. */
    double sigma;
    enum approx approx;
    corelane_edge blur_edge; /* constant or reflect */
    int64_t blur_radius;     /* 0 for MONAI's, which is four deviations */
};

/* The indices [begin, end) of one axis. */
struct interval {
    int64_t begin, end;
};

/* A table of some adjacent outputs, counted from the first of those.
 * Output j is the sum over t < count[j] of weights[j * stride + t] * input[first[j] + t]. */
struct taps {
    int64_t length;
    int32_t stride;
    int32_t fewest, most; /* the smallest and largest count */
    int32_t low, high;    /* only the inputs in [low, high) are used */
    int32_t *first, *count;
    float *weights;
};

static inline bool filter_is_pillows(corelane_filter filter) {
    return filter >= CORELANE_FILTER_BOX;
}

static inline bool filter_blends(corelane_filter filter) {
    return filter >= CORELANE_FILTER_LINEAR && filter != CORELANE_FILTER_VOTE;
}

/* Leaves an axis as it is. */
struct axis_map axis_map_identity(int64_t length);

/* Whether every output is the input of its own index. */
bool axis_map_is_identity(const struct axis_map *map);

/* Whether every output is exactly one input: none is blended, and none is padding. */
bool axis_map_only_picks(const struct axis_map *map);

/* The inputs that these outputs read, and at least one. It holds for any `offset` from the map's
 * own to `drift` more. */
struct interval axis_map_reach(const struct axis_map *map, struct interval outputs, double drift);

/* The smallest interval of [0, length) that holds what the indices stand for under `edge`. Where
 * they stand only for padding, it is the nearest index. */
struct interval fold_interval(struct interval indices, int64_t length, corelane_edge edge);

int64_t axis_map_blur_radius(const struct axis_map *map);

/* Inputs per output, roughly, and a bound on the inputs that one output reads. */
double axis_map_step(const struct axis_map *map);
int32_t axis_map_width(const struct axis_map *map);

/* Fills a table in `memory`, which is aligned to 8 and has taps_bytes. An output that is padding
 * has no inputs, and a `first` beside its neighbours' or else `nearest_input`. */
size_t taps_bytes(const struct axis_map *map, int64_t output_count);
void taps_build(struct taps *taps, const struct axis_map *map, struct interval outputs,
                int64_t nearest_input, void *memory);

/* Renumbers the inputs so that they count from `low` upwards, or from `high` - 1 downwards if
 * `is_reversed`. Afterwards `low` is 0. */
void taps_rebase(struct taps *taps, bool is_reversed);
