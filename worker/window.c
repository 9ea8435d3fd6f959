/* Finds the part of a file that a chain of crops, flips and permutations has left in view. */
#include <stdlib.h>

#include "worker/chain.h"

static int64_t lowest_offset(const corelane_view *view, int64_t offset) {
    int64_t low, high;
    view_span(view, &low, &high);
    return offset + low;
}

/* How many elements `part` has along the axis of this stride, or 0 if two of its axes have it. */
static int64_t length_along(const corelane_view *part, int64_t stride, int *matched) {
    int64_t length = 1;
    for (int axis = 0; axis < part->ndim; axis++) {
        if (part->shape[axis] == 1 || llabs(part->strides[axis]) != stride)
            continue;
        length = length == 1 ? part->shape[axis] : 0;
        ++*matched;
    }
    return length;
}

bool window_find(const corelane_view *whole, int64_t whole_offset, const corelane_view *part,
                 int64_t part_offset, struct box *window) {
    if (corelane_view_count(part) == 0)
        return false;
    int order[CORELANE_MAX_DIMS], moving = 0, matched = 0;
    for (int axis = 0; axis < part->ndim; axis++)
        moving += part->shape[axis] > 1 && part->strides[axis] != 0;
    view_axis_order(whole, order);
    int64_t rest = lowest_offset(part, part_offset) - lowest_offset(whole, whole_offset);
    for (int i = 0; i < whole->ndim; i++) {
        int axis = order[i];
        int64_t stride = llabs(whole->strides[axis]), available = whole->shape[axis];
        int64_t begin = 0, length = available;
        if (available > 1 && stride > 0) {
            begin = rest / stride;
            rest %= stride;
            length = length_along(part, stride, &matched);
        }
        if (length == 0 || begin + length > available)
            return false;
        window->begin[axis] = whole->strides[axis] < 0 ? available - begin - length : begin;
        window->end[axis] = window->begin[axis] + length;
    }
    return rest == 0 && matched == moving;
}
