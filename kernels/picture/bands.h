/* Runs a stencil on a picture a few rows at a time, as floats in C order. */
#pragma once

#include "kernels/box.h"
#include "kernels/pointwise/pass.h"

#define BAND_COST_NS 0.4

struct band {
    corelane_box box, in_box; /* of the picture: what to make, and that with its halo */
    float *in, *out;          /* without a halo they are one */
};

static inline float *band_element(float *values, const corelane_box *box, int64_t channel,
                                  int64_t y, int64_t x) {
    int64_t row = (channel - box->begin[0]) * box_length(box, 1) + y - box->begin[1];
    return values + row * box_length(box, 2) + x - box->begin[2];
}

static inline const float *band_input(const struct band *band, int64_t channel, int64_t y,
                                      int64_t x) {
    return band_element(band->in, &band->in_box, channel, y, x);
}

static inline float *band_output(const struct band *band, int64_t channel, int64_t y, int64_t x) {
    return band_element(band->out, &band->box, channel, y, x);
}

typedef void band_fn(const corelane_work *work, const struct band *band);

/* `halo` is the stencil's, 0 or 1. The results go to the output through `last`, or else a cast. */
void bands_run(const corelane_work *work, int halo, band_fn *function, const struct pass *last);
size_t bands_scratch_bytes(const corelane_work *work);
