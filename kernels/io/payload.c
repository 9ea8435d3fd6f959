#include "kernels/io/payload.h"

#include <stdlib.h>

#include "kernels/io/convert.h"

#define MAX_BAND_BYTES (64 << 20)
#define CACHE_LINE_BYTES 64

/* A transposing gather uses whole cache lines only if its band spans a line's worth of indices on
 * the axis that is fastest in memory. */
static int64_t bytes_for_whole_lines(const corelane_view *view, corelane_dtype dtype) {
    int64_t step = (int64_t)corelane_dtype_size(dtype), most = 0;
    for (int i = view->ndim - 1; i >= 0; step *= view->shape[i--]) {
        int64_t stride = llabs(view->strides[i]);
        if (stride > 0 && stride < CACHE_LINE_BYTES && view->shape[i] > 1)
            most = max_i64(most, step * min_i64(view->shape[i], CACHE_LINE_BYTES / stride));
    }
    return most;
}

void payload_init(struct payload *payload, const corelane_view *view, const int *axes,
                  corelane_dtype dtype, int thread_count) {
    *payload = (struct payload){.view = *view, .dtype = dtype};
    for (int i = 0; i < view->ndim; i++) {
        payload->view.shape[i] = view->shape[axes[i]];
        payload->view.strides[i] = view->strides[axes[i]];
    }
    payload->bytes = corelane_view_count(view) * (int64_t)corelane_dtype_size(dtype);
    payload->is_direct = dtype == view->dtype && view_is_contiguous(&payload->view);
    int64_t bytes = min_i64(bytes_for_whole_lines(&payload->view, dtype), MAX_BAND_BYTES);
    bytes = max_i64(bytes, (int64_t)CHUNK_BYTES * (thread_count == 1 ? 1 : 4 * thread_count));
    payload->band_bytes = min_i64((int64_t)round_up((uint64_t)bytes, CHUNK_BYTES), payload->bytes);
}

size_t payload_scratch_bytes(const struct payload *payload) {
    return payload->is_direct ? 0 : round_up((uint64_t)payload->band_bytes, 64);
}

void payload_gather(const struct payload *payload, int64_t first, int64_t count, void *to,
                    corelane_threads *threads) {
    const corelane_view *view = &payload->view;
    while (count > 0) {
        /* The largest box that starts at `first`: whole inner axes, and part of one more. */
        corelane_view from = *view;
        int64_t rest = first, size = 1;
        bool is_growing = true;
        for (int i = view->ndim - 1; i >= 0; i--) {
            int64_t index = rest % view->shape[i];
            rest /= view->shape[i];
            from.data = (char *)from.data + index * view->strides[i];
            from.shape[i] = is_growing ? min_i64(view->shape[i] - index, count / size) : 1;
            is_growing = is_growing && from.shape[i] == view->shape[i];
            size *= from.shape[i];
        }
        corelane_view box = from;
        box.data = to;
        box.dtype = payload->dtype;
        view_set_contiguous(&box);
        convert_copy(&from, &box, threads);
        to = (char *)to + view_bytes(&box);
        first += size;
        count -= size;
    }
}

const uint8_t *payload_fetch(struct payload *payload, int64_t offset, corelane_threads *threads) {
    if (payload->is_direct) {
        payload->band_end = payload->bytes;
        return (const uint8_t *)payload->view.data + offset;
    }
    if (offset >= payload->band_end) {
        payload->band_begin = offset;
        payload->band_end = min_i64(offset + payload->band_bytes, payload->bytes);
        int64_t size = (int64_t)corelane_dtype_size(payload->dtype);
        int64_t count = (payload->band_end - offset) / size;
        payload_gather(payload, offset / size, count, payload->band, threads);
    }
    return payload->band + (offset - payload->band_begin);
}
