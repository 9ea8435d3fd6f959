/* Resampling along one axis as a table: each output is a weighted sum of adjacent inputs. */
#pragma once

#include "proto/view.h"

/* Tables index with 32 bits. */
#define AXIS_MAX_LENGTH ((int64_t)1 << 30)
#define SIGMA_MAX 1000

enum filter { FILTER_NEAREST, FILTER_NEAREST_EXACT, FILTER_LINEAR, FILTER_CUBIC, FILTER_AREA };

/* What lies beyond the ends of a b c. */
enum edge {
    EDGE_ZEROS,     /* 0 0 | a b c */
    EDGE_REPEAT,    /* a a | a b c */
    EDGE_SYMMETRIC, /* b a | a b c */
    EDGE_REFLECT,   /* c b | a b c */
    EDGE_WRAP       /* b c | a b c */
};

/* How a Gaussian becomes weights, in the order of APPROX_CHOICES. */
enum approx { APPROX_ERF, APPROX_SAMPLED, APPROX_SCALESPACE };
#define APPROX_CHOICES "erf|sampled|scalespace"

struct axis_map {
    int64_t in_length, out_length;
    enum filter filter;
    enum edge edge;

    /* If above 0, the input is stretched to this length as PyTorch's interpolate does, and output
     * j is element j + shift of that. */
    int64_t scaled_length, shift;
    bool align_corners, antialias;

    /* Otherwise output j samples position offset + j * step, by nearest or linear. */
    double offset, step;

    /* If above 0, the input is first blurred, with zeros beyond its ends. */
    double sigma;
    enum approx approx;
};

/* Output j is the sum over t < count[j] of weights[j * stride + t] * input[first[j] + t]. */
struct taps {
    int64_t length;
    int32_t stride;
    int32_t fewest, most; /* the smallest and largest count */
    int32_t low, high;    /* only the inputs in [low, high) are used */
    int32_t *first, *count;
    float *weights;
};

static inline bool filter_blends(enum filter filter) {
    return filter >= FILTER_LINEAR;
}

/* Leaves an axis as it is. */
struct axis_map axis_map_identity(int64_t length);

/* Inputs per output, roughly, and a bound on the inputs that one output reads. */
double axis_map_step(const struct axis_map *map);
int32_t axis_map_width(const struct axis_map *map);

/* Fills a table in `memory`, which is aligned to 8 and has taps_bytes(map). */
size_t taps_bytes(const struct axis_map *map);
void taps_build(struct taps *taps, const struct axis_map *map, void *memory);

/* Renumbers the inputs so that they count from `low` upwards, or from `high` - 1 downwards if
 * `is_reversed`. Afterwards `low` is 0. */
void taps_rebase(struct taps *taps, bool is_reversed);

/* Whether output j is input j, for every input. */
bool taps_are_identity(const struct taps *taps);
