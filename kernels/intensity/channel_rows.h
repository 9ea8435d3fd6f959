/* Runs a stencil that works across the channels of each voxel, on a row of float32 for each. */
#pragma once

#include "kernels/intensity/flat.h"

/* A piece of the work's box, of at most BLOCK_LENGTH voxels. */
struct channel_rows {
    const corelane_work *work;
    const float **in;
    /* Room for a row of each channel, which may hold `in`. The user may point it elsewhere. */
    float **spare;
    int64_t channels, count;
    int64_t first; /* its place among the elements of one of the output's channels */
};

/* Returns false to report a failure, which does not stop the other pieces. */
typedef bool channel_rows_fn(const struct channel_rows *rows);

/* Calls `use` for each piece, on the work's threads. `element_ns` is the cost of one element of the
 * input. Returns false if any call did. */
bool channel_rows_run(const corelane_work *work, double element_ns, channel_rows_fn *use);

/* For the stencil's `scratch_bytes`. */
size_t channel_rows_scratch_bytes(const corelane_work *work);

/* Where the piece goes in one of the channels of the work's box. */
void *channel_rows_output(const struct channel_rows *rows, int64_t channel);

/* Converts a row to the output's type, and writes it there. */
void channel_rows_put(const struct channel_rows *rows, int64_t channel, const float *values);

/* In bytes, from each of `in` to the next. */
static inline int64_t channel_rows_stride(const struct channel_rows *rows) {
    return rows->channels > 1 ? (const char *)rows->in[1] - (const char *)rows->in[0] : 0;
}
