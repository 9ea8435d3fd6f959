#include "client/gather.h"

#include <string.h>

#include "proto/view.h"

/* The last axis is taken in runs of this many, so that a transposed source stays in the cache. */
#define RUN_LENGTH 64

#define COPY_RUN(type)                                                                             \
    for (int64_t i = 0; i < count; i++)                                                            \
    memcpy(to + i * (int64_t)sizeof(type), from + i * stride, sizeof(type))

static void copy_run(char *to, const char *from, int64_t stride, int64_t count, int64_t size) {
    if (stride == size)
        memcpy(to, from, (size_t)(count * size));
    else if (size == 1)
        COPY_RUN(uint8_t);
    else if (size == 2)
        COPY_RUN(uint16_t);
    else if (size == 4)
        COPY_RUN(uint32_t);
    else
        COPY_RUN(uint64_t);
}

struct gather {
    const corelane_view *from;
    corelane_view to;
    int order[CORELANE_MAX_DIMS]; /* the source's, so that it is read as it lies */
    int64_t run_length;
};

static void copy_axes(const struct gather *gather, int depth, const char *from, char *to) {
    int last = gather->to.ndim - 1;
    CHECK(last >= 0);
    if (depth > last) {
        copy_run(to, from, gather->from->strides[last], gather->run_length,
                 gather->to.strides[last]);
        return;
    }
    int axis = gather->order[depth];
    for (int64_t i = 0; i < (axis == last ? 1 : gather->to.shape[axis]); i++)
        copy_axes(gather, depth + 1, from + i * gather->from->strides[axis],
                  to + i * gather->to.strides[axis]);
}

void view_gather(const corelane_view *view, void *to) {
    if (view_bytes(view) == 0)
        return;
    if (view_is_contiguous(view)) {
        memcpy(to, view->data, (size_t)view_bytes(view));
        return;
    }
    struct gather gather = {view, *view};
    view_set_contiguous(&gather.to);
    view_axis_order(view, gather.order);
    int last = view->ndim - 1;
    int64_t length = view->shape[last], step = gather.order[last] == last ? length : RUN_LENGTH;
    for (int64_t at = 0; at < length; at += step) {
        gather.run_length = min_i64(step, length - at);
        copy_axes(&gather, 0, (const char *)view->data + at * view->strides[last],
                  (char *)to + at * gather.to.strides[last]);
    }
}
