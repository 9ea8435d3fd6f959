#include "kernels/spatial/reversal.h"

#include "kernels/pointwise/rows.h"

#define TILE_BYTES ((int64_t)768 << 10)
#define TILE_LIMIT_BYTES ((int64_t)4 << 20)

int64_t reversal_tile_rows(int64_t planes, int64_t length, int size, int64_t least_rows) {
    int64_t row_bytes = planes * length * size;
    if (planes * size < LINE_BYTES || length * size < LINE_BYTES ||
        row_bytes > TILE_LIMIT_BYTES / least_rows)
        return 0;
    return max_i64(TILE_BYTES / row_bytes, least_rows);
}

size_t reversal_init(struct reversal *reversal, const int64_t shape[3], int64_t tile_rows,
                     int planned_size, int size, char *scratch) {
    int64_t planes = shape[0], length = shape[2];
    int64_t column_bytes = max_i64(tile_rows * planned_size, sizeof(double));
    /* An odd number of lines apart, the planes spread over all of a cache's sets. */
    int64_t plane_stride =
        (int64_t)round_up((uint64_t)(length * column_bytes), LINE_BYTES) | LINE_BYTES;
    size_t tile_bytes = (size_t)(planes * plane_stride), run_bytes = (size_t)planes * LINE_BYTES;
    if (scratch)
        *reversal = (struct reversal){planes,
                                      length,
                                      size,
                                      column_bytes / size,
                                      plane_stride,
                                      scratch,
                                      scratch + tile_bytes,
                                      (struct stream *)(scratch + tile_bytes + run_bytes)};
    return tile_bytes + run_bytes + (size_t)length * sizeof(struct stream);
}

void reversal_open(const struct reversal *reversal, char *out, int64_t x_stride) {
    for (int64_t x = 0; x < reversal->length; x++)
        reversal->streams[x].start = reversal->streams[x].at = out + x * x_stride;
}

/* A line's worth of each plane's row is transposed at a time, which reads each line once. */
void reversal_put(const struct reversal *reversal, int64_t rows) {
    const struct copy_kernels *copy = copy_kernels_for(isa_current());
    const struct mix_kernels *kernels = mix_kernels_for(isa_current());
    int size = reversal->size;
    int64_t width = min_i64(LINE_BYTES / size, reversal->length),
            run_bytes = reversal->planes * size;
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t x = 0; x < reversal->length; x += width) {
            int64_t first = block_start(x, width, reversal->length);
            char *from = reversal->tile + (row * reversal->length + first) * size;
            copy->copy((struct plane){from, size, reversal->plane_stride},
                       (struct plane){reversal->runs, run_bytes, size},
                       (struct tile){width, reversal->planes}, size);
            for (int64_t i = x - first; i < width; i++)
                stream_append(kernels, &reversal->streams[first + i],
                              reversal->runs + i * run_bytes, run_bytes);
        }
    }
}

void reversal_close(const struct reversal *reversal) {
    for (int64_t x = 0; x < reversal->length; x++)
        stream_finish(&reversal->streams[x]);
}
