/* A tensor's elements in the order that a file wants, handed out in chunks of bounded size. */
#pragma once

#include "kernels/call.h"

/* Chunks start at multiples of this, whatever the strides and the thread count. */
#define CHUNK_BYTES (256 << 10)

struct payload {
    corelane_view view;   /* with the axes in the file's order, slowest first */
    corelane_dtype dtype; /* in the file: the view's, or float32 for float16 */
    int64_t bytes;
    bool is_direct;     /* the view's memory is already the file's bytes */
    int64_t band_bytes; /* gathered at once */

    uint8_t *band;
    int64_t band_begin, band_end;
};

/* `axes` lists the view's axes in the file's order. The view's data is not read. */
void payload_init(struct payload *payload, const corelane_view *view, const int *axes,
                  corelane_dtype dtype, int thread_count);

/* The size of `band`, which the caller sets before the first fetch. */
size_t payload_scratch_bytes(const struct payload *payload);

/* Makes the bytes from `offset`, a multiple of CHUNK_BYTES, up to `band_end` available. Calls go
 * front to back. */
const uint8_t *payload_fetch(struct payload *payload, int64_t offset, corelane_threads *threads);

/* Copies `count` elements, from place `first` in the file's order. */
void payload_gather(const struct payload *payload, int64_t first, int64_t count, void *to,
                    corelane_threads *threads);
