#include "kernels/io/zarr/copy.h"

#include <string.h>

void zarr_strides(int ndim, const int *order, const int64_t *lengths, int64_t element_bytes,
                  int64_t *strides) {
    for (int i = ndim - 1; i >= 0; i--) {
        strides[order[i]] = element_bytes;
        element_bytes *= lengths[order[i]];
    }
}

/* Doubles what has been written, so that all the work is memcpy's. */
static void repeat(const uint8_t *element, size_t element_bytes, uint8_t *to, size_t bytes) {
    memcpy(to, element, element_bytes);
    for (size_t done = element_bytes; done < bytes; done *= 2)
        memcpy(to + done, to, min_u64(done, bytes - done));
}

static void copy_runs(const struct zarr_copy *copy, int axis, size_t run_bytes, const uint8_t *from,
                      uint8_t *to) {
    int64_t from_stride = copy->from_strides[axis], to_stride = copy->to_strides[axis];
    for (int64_t i = 0, count = copy->lengths[axis]; i < count; i++) {
        if (axis + 1 < copy->ndim)
            copy_runs(copy, axis + 1, run_bytes, from + i * from_stride, to + i * to_stride);
        else if (from + i * from_stride != to + i * to_stride)
            memcpy(to + i * to_stride, from + i * from_stride, run_bytes);
    }
}

void zarr_copy(struct zarr_copy copy, const uint8_t *from, uint8_t *to) {
    bool repeats = true;
    for (int axis = 0; axis < copy.ndim; axis++)
        repeats &= copy.from_strides[axis] == 0;
    int64_t run_bytes = (int64_t)copy.element_bytes;
    for (int last = copy.ndim - 1; last >= 0; last = --copy.ndim - 1) {
        bool is_gapless =
            copy.to_strides[last] == run_bytes && (repeats || copy.from_strides[last] == run_bytes);
        if (!is_gapless && copy.lengths[last] > 1)
            break;
        run_bytes *= copy.lengths[last];
    }
    /* The first run then serves as the source of the others. */
    if (repeats)
        repeat(from, copy.element_bytes, to, (size_t)run_bytes);
    if (copy.ndim > 0)
        copy_runs(&copy, 0, (size_t)run_bytes, repeats ? to : from, to);
    else if (!repeats)
        memcpy(to, from, (size_t)run_bytes);
}
