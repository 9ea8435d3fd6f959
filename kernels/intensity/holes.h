/* The random boxes of rand_coarse_dropout and rand_coarse_shuffle. */
#pragma once

#include "kernels/intensity/recipe.h"
#include "kernels/layout/axes.h"

#define HOLES_MAX 16384

/* An operation with holes starts its parameters with these. */
enum { HOLES, HOLE_SIZE, MAX_HOLES, MAX_HOLE_SIZE, HOLES_PROB, HOLES_DTYPE, HOLES_PARAM_COUNT };

// clang-format off
#define HOLES_PARAMS                                                                               \
    {"holes", CORELANE_ARG_INTEGER, NULL, "How many boxes there are, at least.", NULL,             \
     CORELANE_ARG_RANGE, 1, HOLES_MAX},                                                            \
    {"spatial_size", CORELANE_ARG_INTEGERS, NULL,                                                  \
     "Their least size. A length that is not positive means the image's.", NULL, LENGTH_RANGE},    \
    {"max_holes", CORELANE_ARG_INTEGER, "null", "The most boxes. Default: `holes`.", NULL,         \
     CORELANE_ARG_RANGE, 1, HOLES_MAX},                                                            \
    {"max_spatial_size", CORELANE_ARG_INTEGERS, "null",                                            \
     "Their greatest size. As in MONAI, no box is smaller than the one drawn before it.", NULL,    \
     LENGTH_RANGE},                                                                                \
    PROB_PARAM,                                                                                    \
    KEY_DTYPE_PARAM
// clang-format on

struct holes {
    int64_t count;
    corelane_box *boxes; /* of input 0, with all its channels */
    uint64_t key;        /* of the random numbers inside them; each key of a sample has its own */
};

corelane_status holes_check(corelane_step *step, corelane_error *err);

/* The boxes lie in the step's memory. */
corelane_status holes_draw(corelane_step *step, struct holes *holes, corelane_error *err);
