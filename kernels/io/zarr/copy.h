/* Moving elements between a chunk and the memory of a larger box. */
#pragma once

#include "kernels/box.h"

/* Strides are in bytes. Those of `from` may all be 0, which repeats one element. It is fastest
 * where the last axis is gapless in both. */
struct zarr_copy {
    int ndim;
    size_t element_bytes;
    int64_t lengths[CORELANE_MAX_DIMS];
    int64_t from_strides[CORELANE_MAX_DIMS], to_strides[CORELANE_MAX_DIMS];
};

void zarr_copy(struct zarr_copy copy, const uint8_t *from, uint8_t *to);

/* Gapless strides for `lengths`, where `order` has the axes from the slowest to the fastest. */
void zarr_strides(int ndim, const int *order, const int64_t *lengths, int64_t element_bytes,
                  int64_t *strides);
