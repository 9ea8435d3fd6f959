/* Takes a box out of input 0. One that reaches beyond it is padded. */
#pragma once

#include "kernels/layout/axes.h"

enum { PAD_MODE, PAD_VALUE, PAD_CONSTANT_VALUES, PAD_WIDEN };
enum { METHOD_SYMMETRIC, METHOD_END };

// clang-format off
/* An operation that pads ends its parameters with these four. */
#define PAD_PARAMS                                                                                 \
    {"mode", CORELANE_ARG_CHOICE, "\"constant\"",                                                  \
     "What fills the padding, of labels too. replicate means edge, and circular means wrap. "      \
     "The statistics are of each line along the axis, as in NumPy.",                               \
     "constant|edge|replicate|reflect|symmetric|wrap|circular|mean|median|minimum|maximum",        \
     CORELANE_ARG_PER_KEY},                                                                        \
    {"value", CORELANE_ARG_NUMBER, "0", "The value of constant padding.", NULL,                    \
     CORELANE_ARG_PER_KEY | CORELANE_ARG_ANY_FLOAT},                                               \
    {"constant_values", CORELANE_ARG_NUMBER, "null", "NumPy's name for value.", NULL,              \
     CORELANE_ARG_PER_KEY | CORELANE_ARG_ANY_FLOAT},                                               \
    {"widen", CORELANE_ARG_BOOL, "false",                                                          \
     "If the input's type cannot hold the value, give the narrowest that holds both, rather than " \
     "fail. Integers that are padded with a mean or a median become float32, rather than round.", \
     NULL, CORELANE_ARG_PER_KEY}

#define PAD_METHOD_PARAM                                                                           \
    {"method", CORELANE_ARG_CHOICE, "\"symmetric\"",                                               \
     "Pad both sides of an axis, with the odd element at the end, or only the end.",               \
     "symmetric|end"}

#define REGION_MAX_PATCHES 512
#define NUM_SAMPLES_PARAM                                                                          \
    {"num_samples", CORELANE_ARG_INTEGER, "1", "The number of patches.", NULL, CORELANE_ARG_RANGE, \
     1, REGION_MAX_PATCHES}
#define PATCH_SIZE_PARAM                                                                           \
    {"spatial_size", CORELANE_ARG_INTEGERS, NULL,                                                  \
     "A patch's length, for all spatial axes or for each; -1 means the whole axis.", NULL,         \
     BARE_LENGTH_RANGE}
#define ALLOW_SMALLER_PARAM                                                                        \
    {"allow_smaller", CORELANE_ARG_BOOL, "false",                                                  \
     "Give smaller patches of an input that is too small, rather than an error."}
// clang-format on

/* Sets one axis of a box to `length`, over an axis of `available` elements: the middle, as MONAI
 * takes it, if that is enough, or else all of them and padding as `method` says. */
void region_centre(corelane_box *box, int axis, int64_t available, int64_t length, int64_t method);

/* The patch of input 0 around the position whose place in C order is `place`, moved as far as it
 * needs to fit. The two parameters are those above. */
corelane_status region_around(const corelane_step *step, int64_t place,
                              const corelane_arg *spatial_size, const corelane_arg *allow_smaller,
                              corelane_box *box, corelane_error *err);

/* The map to `box` of input 0. `pad_args` point at the four parameters above, or are NULL to pad
 * with zeros. */
corelane_status region_plan(corelane_step *step, const corelane_box *box,
                            const corelane_arg *const *pad_args, corelane_error *err);
