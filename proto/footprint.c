#include "proto/footprint.h"

#include <stdlib.h>

#include "proto/view.h"

#define MAX_TERMS (2 * CORELANE_MAX_DIMS + 1)
#define MAX_SEARCH_STEPS 65536

/* Keeps the list in the order of falling strides. */
static void insert_axis(struct footprint_axis *axes, int count, struct footprint_axis axis) {
    for (; count > 0 && axes[count - 1].stride < axis.stride; count--)
        axes[count] = axes[count - 1];
    axes[count] = axis;
}

/* Merges each axis into the next smaller one, where the two together reach every multiple of the
 * smaller stride. The last axis has stride 1. Returns how many are left. */
static int merge_axes(struct footprint_axis *axes, int count) {
    int kept = count - 1;
    for (int i = count - 2; i >= 0; i--) {
        struct footprint_axis *inner = &axes[kept];
        if (axes[i].stride <= inner->stride * inner->length && axes[i].stride % inner->stride == 0)
            inner->length += axes[i].stride / inner->stride * (axes[i].length - 1);
        else
            axes[--kept] = axes[i];
    }
    for (int i = kept; i < count; i++)
        axes[i - kept] = axes[i];
    return count - kept;
}

void footprint_of_view(struct footprint *footprint, const corelane_view *view, int64_t offset) {
    struct footprint_axis axes[CORELANE_MAX_DIMS + 1];
    int count = 0;
    footprint->start = offset;
    footprint->run_bytes = footprint->axis_count = 0;
    for (int i = 0; i < view->ndim; i++) {
        int64_t stride = view->strides[i], length = view->shape[i];
        if (length == 0)
            return;
        footprint->start += min_i64(stride, 0) * (length - 1);
        if (length > 1 && stride != 0)
            insert_axis(axes, count++, (struct footprint_axis){llabs(stride), length});
    }
    footprint->run_bytes = (int64_t)corelane_dtype_size(view->dtype);
    while (count > 0 && axes[count - 1].stride == footprint->run_bytes)
        footprint->run_bytes *= axes[--count].length;
    if (count == 0) /* it has no gaps, as most have */
        return;
    axes[count++] = (struct footprint_axis){1, footprint->run_bytes};
    footprint->axis_count = merge_axes(axes, count) - 1;
    footprint->run_bytes = axes[footprint->axis_count].length;
    for (int i = 0; i < footprint->axis_count; i++)
        footprint->axes[i] = axes[i];
}

void footprint_of_all(struct footprint *footprint) {
    footprint->start = footprint->axis_count = 0;
    footprint->run_bytes = VIEW_MAX_BYTES << 8;
}

int64_t footprint_span_bytes(const struct footprint *footprint) {
    int64_t bytes = footprint->run_bytes;
    for (int i = 0; i < footprint->axis_count; i++)
        bytes += footprint->axes[i].stride * (footprint->axes[i].length - 1);
    return bytes;
}

/* Looks for an index on each axis, such that the indices times the strides add up to a sum. */
struct search {
    struct footprint_axis terms[MAX_TERMS];
    int64_t reaches[MAX_TERMS + 1]; /* the largest sum that the terms from each one on can make */
    int count, steps_left;
};

static bool may_reach(struct search *search, int term, int64_t sum) {
    if (term == search->count - 1)
        return true;
    int64_t stride = search->terms[term].stride;
    int64_t least = (max_i64(sum - search->reaches[term + 1], 0) + stride - 1) / stride;
    for (int64_t i = min_i64(sum / stride, search->terms[term].length - 1); i >= least; i--)
        if (--search->steps_left < 0 || may_reach(search, term + 1, sum - i * stride))
            return true;
    return false;
}

/* Count up from the first byte of `a` and down from the last of `b`. They meet if the steps of both
 * add up to the distance between the two. */
bool footprints_overlap(const struct footprint *a, const struct footprint *b) {
    int64_t distance = b->start + footprint_span_bytes(b) - 1 - a->start;
    if (a->run_bytes == 0 || b->run_bytes == 0 || distance < 0 ||
        b->start >= a->start + footprint_span_bytes(a))
        return false;
    struct search search;
    int count = 0;
    for (int i = 0; i < a->axis_count; i++)
        insert_axis(search.terms, count++, a->axes[i]);
    for (int i = 0; i < b->axis_count; i++)
        insert_axis(search.terms, count++, b->axes[i]);
    search.terms[count++] = (struct footprint_axis){1, a->run_bytes + b->run_bytes - 1};
    search.count = merge_axes(search.terms, count);
    search.steps_left = MAX_SEARCH_STEPS;
    search.reaches[search.count] = 0;
    for (int i = search.count - 1; i >= 0; i--)
        search.reaches[i] =
            search.reaches[i + 1] + search.terms[i].stride * (search.terms[i].length - 1);
    return may_reach(&search, 0, distance);
}

/* Goes `bytes` further through `whole`, `times` times over. `indices` has one more place for the
 * index in a run. Returns false if that leaves it. */
static bool advance(const struct footprint *whole, int64_t *indices, int64_t bytes, int64_t times) {
    for (int i = 0; i < whole->axis_count; i++) {
        indices[i] += bytes / whole->axes[i].stride * times;
        bytes %= whole->axes[i].stride;
        if (indices[i] >= whole->axes[i].length)
            return false;
    }
    return (indices[whole->axis_count] += bytes * times) < whole->run_bytes;
}

bool footprint_covers(const struct footprint *whole, const struct footprint *part) {
    int64_t indices[CORELANE_MAX_DIMS + 1] = {0};
    if (part->run_bytes == 0)
        return true;
    indices[whole->axis_count] = part->run_bytes - 1;
    bool covers =
        part->start >= whole->start && advance(whole, indices, part->start - whole->start, 1);
    for (int i = 0; covers && i < part->axis_count; i++)
        covers = advance(whole, indices, part->axes[i].stride, part->axes[i].length - 1);
    return covers;
}
