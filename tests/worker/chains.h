/* Random pipelines of built-in operations, and samples for them, from a seed. */
#pragma once

#include "tests/worker/jobs.h"

struct chain {
    char text[4096]; /* a pipeline, to which chain_add can add steps */
    int axes;        /* the spatial ones */
};

/* Up to `most_steps`, for a sample with an image and a label whose axes are about `length` long. A
 * few chains make no sense, such as one that crops all the foreground away and then looks for it.
 */
struct chain chain_random(uint64_t *seed, int axes, int length, int most_steps);

__attribute__((format(printf, 2, 3))) void chain_add(struct chain *chain, const char *format, ...);

/* Adds a crop to a random box of `whole`, with all the channels, and returns that box. */
corelane_box chain_add_crop(struct chain *chain, uint64_t *seed, const corelane_view *whole);

/* C-contiguous, of a random type, and on one random grid. */
void chain_sample(uint64_t *seed, int axes, int length, corelane_view *image, corelane_view *label);
