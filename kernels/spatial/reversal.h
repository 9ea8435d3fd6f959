/* Writes a volume whose axes are computed in one order and stored in the reverse one, as when a
 * NIfTI scan becomes a C-contiguous array. A tile is a few rows of every plane. It is computed in
 * the second cache, and adds to the output one run of adjacent bytes for each index along X. */
#pragma once

#include "kernels/spatial/rows.h"

struct reversal {
    int64_t planes, length; /* along Z and X */
    int size;               /* of an element */
    int64_t tile_rows, plane_stride;
    char *tile, *runs;
    struct stream *streams;
};

/* The rows of a tile, at least `least_rows`, or 0 if it would be too large to gain from. */
int64_t reversal_tile_rows(int64_t planes, int64_t length, int size, int64_t least_rows);

/* Lays out the buffers in `scratch`, which is aligned to a line, and returns their size. With NULL
 * it only does the latter. That size holds for any element `size`, since a tile of elements above
 * the `planned_size` has fewer rows. */
size_t reversal_init(struct reversal *reversal, const int64_t shape[3], int64_t tile_rows,
                     int planned_size, int size, char *scratch);

/* Starts at `out`, where the next index along X is `x_stride` bytes on. */
void reversal_open(const struct reversal *reversal, char *out, int64_t x_stride);
/* Appends the tile's first `rows` rows. */
void reversal_put(const struct reversal *reversal, int64_t rows);
void reversal_close(const struct reversal *reversal);
