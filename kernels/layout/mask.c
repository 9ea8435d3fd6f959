#include "kernels/layout/mask.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/pointwise/stage.h"

#define RUN_MAX 1024  /* elements marked at a time */
#define MARGIN_MIN 64 /* a shorter run costs as much as one of this length */

/* Visits a box in runs along the spatial axis that is fastest in memory. */
struct runs {
    corelane_box box;
    int axes[CORELANE_MAX_DIMS], rank; /* the spatial axes, from the fastest */
    int64_t position[CORELANE_MAX_DIMS], count;
};

/* Call runs_next before reading the first run. */
static struct runs runs_start(const corelane_view *view, const corelane_box *box) {
    corelane_view boxed = *view;
    for (int axis = 1; axis < view->ndim; axis++)
        boxed.shape[axis] = box->end[axis] - box->begin[axis];
    int order[CORELANE_MAX_DIMS];
    view_axis_order(&boxed, order);
    struct runs runs = {.box = *box};
    for (int i = view->ndim - 1; i >= 0; i--)
        if (order[i] != 0 && boxed.shape[order[i]] != 1)
            runs.axes[runs.rank++] = order[i];
    if (runs.rank == 0)
        runs.axes[runs.rank++] = 1;
    memcpy(runs.position, runs.box.begin, sizeof runs.position);
    if (corelane_view_count(&boxed) == 0)
        runs.rank = 0;
    return runs;
}

static bool runs_next(struct runs *runs) {
    for (int i = 0; i < runs->rank; i++) {
        int axis = runs->axes[i], along = runs->axes[0];
        runs->position[axis] += i == 0 ? runs->count : 1;
        if (runs->position[axis] < runs->box.end[axis]) {
            runs->count = min_i64(runs->box.end[along] - runs->position[along], RUN_MAX);
            return true;
        }
        runs->position[axis] = runs->box.begin[axis];
    }
    return false;
}

static void gather(const char *from, int64_t stride, int64_t count, size_t size, char *to) {
#define GATHER(bytes)                                                                              \
    for (int64_t i = 0; size == (bytes) && i < count; i++)                                         \
    memcpy(to + i * (bytes), from + i * stride, bytes)
    GATHER(1);
    GATHER(2);
    GATHER(4);
    GATHER(8);
}

static void reverse_marks(uint8_t *marks, int64_t count) {
    uint8_t *low = marks, *high = marks + count;
    for (; high - low >= 16; low += 8, high -= 8) {
        uint64_t first, last;
        memcpy(&first, low, 8);
        memcpy(&last, high - 8, 8);
        first = __builtin_bswap64(first);
        last = __builtin_bswap64(last);
        memcpy(low, &last, 8);
        memcpy(high - 8, &first, 8);
    }
    for (high--; low < high; low++, high--) {
        uint8_t first = *low;
        *low = *high;
        *high = first;
    }
}

/* Where element `skip` of the current run lies in channel 0. */
static const char *run_element(const struct mask *mask, const struct runs *runs, int64_t skip) {
    const corelane_view *view = mask->view;
    const char *at = (const char *)view->data + skip * view->strides[runs->axes[0]];
    for (int axis = 1; axis < view->ndim; axis++)
        at += (runs->position[axis] - mask->box->begin[axis]) * view->strides[axis];
    return at;
}

/* Marks `count` elements of the current run, from its element `skip` on. */
static void mark_run(const struct mask *mask, const struct runs *runs, int64_t skip, int64_t count,
                     uint8_t *marks) {
    const corelane_view *view = mask->view;
    const struct marks_kernels *kernels = marks_kernels_for(isa_current());
    int64_t size = (int64_t)corelane_dtype_size(view->dtype), stride = view->strides[runs->axes[0]];
    const char *start = run_element(mask, runs, stride == -size ? skip + count - 1 : skip);

    memset(marks, 0, (size_t)count);
    int64_t channels = mask->channels ? (int64_t)mask->channels->count : view->shape[0];
    for (int64_t i = mask->first_channel; i < channels; i++) {
        int64_t channel = mask->channels ? (int64_t)mask->channels->numbers[i] : i;
        const char *values = start + (channel + (channel < 0) * view->shape[0]) * view->strides[0];
        _Alignas(64) char gathered[RUN_MAX * 8];
        if (llabs(stride) != size) {
            gather(values, stride, count, (size_t)size, gathered);
            values = gathered;
        }
        kernels->mark(view->dtype, values, count, mask->test, marks);
    }
    if (stride == -size)
        reverse_marks(marks, count);
}

/* ---- Bounds ---- */

static void bounds_include(corelane_box *box, int axis, int64_t begin, int64_t end) {
    box->begin[axis] = box->end[axis] == 0 ? begin : min_i64(box->begin[axis], begin);
    box->end[axis] = max_i64(box->end[axis], end);
}

static void grow_by_run(const struct mask *mask, const struct runs *runs, int64_t skip,
                        int64_t count, corelane_box *box) {
    uint8_t marks[RUN_MAX];
    mark_run(mask, runs, skip, count, marks);
    const uint8_t *first = memchr(marks, 1, (size_t)count);
    if (!first)
        return;
    const uint8_t *last = memrchr(marks, 1, (size_t)count);
    for (int axis = 1; axis < mask->view->ndim; axis++) {
        int64_t at = runs->position[axis];
        if (axis == runs->axes[0])
            bounds_include(box, axis, at + skip + (first - marks), at + skip + (last - marks) + 1);
        else
            bounds_include(box, axis, at, at + 1);
    }
}

/* What lies inside the box so far cannot grow it, so of most runs only the two ends are read. */
void mask_grow_bounds(const struct mask *mask, corelane_box *bounds) {
    corelane_box box = *bounds;
    struct runs runs = runs_start(mask->view, mask->box);
    int along = runs.axes[0];
    while (runs_next(&runs)) {
        bool is_inside = box.end[along] > 0;
        /* Also an axis along which the block has one position, and so the runs do not move. */
        for (int axis = 1; axis < mask->view->ndim; axis++)
            is_inside &= axis == along || (runs.position[axis] >= box.begin[axis] &&
                                           runs.position[axis] < box.end[axis]);
        int64_t front = box.begin[along] - runs.position[along];
        int64_t back = runs.position[along] + runs.count - box.end[along];
        front = front > 0 ? max_i64(front, MARGIN_MIN) : 0;
        back = back > 0 ? max_i64(back, MARGIN_MIN) : 0;
        if (!is_inside || front + back >= runs.count)
            front = runs.count, back = 0;
        if (front > 0)
            grow_by_run(mask, &runs, 0, front, &box);
        if (back > 0)
            grow_by_run(mask, &runs, runs.count - back, back, &box);
    }
    *bounds = box;
}

void bounds_merge(corelane_box *bounds, const corelane_box *other) {
    for (int axis = 1; axis < CORELANE_MAX_DIMS; axis++)
        if (other->end[axis] > 0)
            bounds_include(bounds, axis, other->begin[axis], other->end[axis]);
}

/* ---- Classes ---- */

struct classes classes_of_block(const corelane_work *block, double image_threshold) {
    const corelane_view *label = block->inputs[0], *image = block->inputs[1];
    const corelane_box *box = block->input_boxes[0];
    return (struct classes){
        .label = {label, box, {.is_nonzero = true}, .first_channel = label->shape[0] > 1},
        .image = {image, box, {.threshold = image_threshold}},
    };
}

static void count_members(const struct classes *classes, const corelane_box *box, int axis,
                          int64_t length, int64_t *counts) {
    const struct marks_kernels *kernels = marks_kernels_for(isa_current());
    uint8_t marks[CLASS_COUNT][RUN_MAX];
    for (struct runs runs = runs_start(classes->label.view, box); runs_next(&runs);) {
        int64_t count = runs.count;
        mark_run(&classes->label, &runs, 0, count, marks[CLASS_FOREGROUND]);
        if (classes->image.view) {
            mark_run(&classes->image, &runs, 0, count, marks[CLASS_BACKGROUND]);
            for (int64_t i = 0; classes->limits_foreground && i < count; i++)
                marks[CLASS_FOREGROUND][i] &= marks[CLASS_BACKGROUND][i];
            for (int64_t i = 0; i < count; i++)
                marks[CLASS_BACKGROUND][i] &= ~marks[CLASS_FOREGROUND][i];
        }
        for (int kind = 0; kind < (classes->image.view ? CLASS_COUNT : 1); kind++) {
            int64_t *totals = counts + kind * length + runs.position[axis];
            if (axis != runs.axes[0])
                *totals += kernels->sum(marks[kind], count);
            else if (memchr(marks[kind], 1, (size_t)count))
                kernels->add(marks[kind], count, totals);
        }
    }
}

void classes_count(const struct classes *classes, int axis, int64_t length, int64_t *counts) {
    count_members(classes, classes->label.box, axis, length, counts);
}

int64_t classes_count_foreground(const struct classes *classes, const corelane_box *box) {
    int64_t members[CLASS_COUNT] = {0};
    count_members(classes, box, 0, 1, members);
    return members[CLASS_FOREGROUND];
}

static bool is_uniform(const struct mask *mask, const struct runs *runs) {
    int64_t size = (int64_t)corelane_dtype_size(mask->view->dtype);
    int64_t stride = mask->view->strides[runs->axes[0]];
    const char *lowest = run_element(mask, runs, stride < 0 ? runs->count - 1 : 0);
    return llabs(stride) == size &&
           memcmp(lowest, lowest + size, (size_t)((runs->count - 1) * size)) == 0;
}

static void add_value(double value, int64_t positions, int64_t count, int64_t *counts) {
    bool is_class = value >= 0 && value < (double)count && value == (double)(int64_t)value;
    if (is_class || value > 0)
        counts[is_class ? (int64_t)value : count] += positions;
}

/* A run has few distinct values, so each is marked and counted in turn. */
void classes_count_values(const struct classes *classes, const corelane_box *box, int64_t count,
                          int64_t *counts) {
    const struct marks_kernels *kernels = marks_kernels_for(isa_current());
    uint8_t left[RUN_MAX], marks[RUN_MAX];
    struct mask equal = {classes->label.view, classes->label.box, {.is_equal = true}};
    for (struct runs runs = runs_start(equal.view, box); runs_next(&runs);) {
        size_t length = (size_t)runs.count;
        double *value = &equal.test.threshold;
        if (!classes->image.view && is_uniform(&equal, &runs)) {
            cast_row(equal.view->dtype, run_element(&equal, &runs, 0), CORELANE_FLOAT64, value, 1);
            add_value(*value, runs.count, count, counts);
            continue;
        }
        if (classes->image.view)
            mark_run(&classes->image, &runs, 0, runs.count, left);
        else
            memset(left, 1, length);
        for (const uint8_t *next; (next = memchr(left, 1, length));) {
            cast_row(equal.view->dtype, run_element(&equal, &runs, next - left), CORELANE_FLOAT64,
                     value, 1);
            mark_run(&equal, &runs, 0, runs.count, marks);
            marks[next - left] = 1; /* even if it is NaN */
            for (size_t i = 0; i < length; i++) {
                marks[i] &= left[i];
                left[i] ^= marks[i];
            }
            add_value(*value, kernels->sum(marks, runs.count), count, counts);
        }
    }
}

void classes_fill_background(int64_t *counts, int64_t length, int64_t total) {
    for (int64_t i = 0; i < length; i++)
        counts[CLASS_BACKGROUND * length + i] = total - counts[CLASS_FOREGROUND * length + i];
}

static int64_t first_place(const corelane_box *box, int ndim, const int64_t *shape) {
    int64_t place = 0;
    for (int axis = 1; axis < ndim; axis++)
        place = place * shape[axis] + box->begin[axis];
    return place;
}

/* The box is narrowed to the member, one axis after another. */
int64_t classes_find(struct classes classes, const int64_t *shape, enum class_kind kind,
                     int64_t rank, int64_t *counts) {
    int ndim = classes.label.view->ndim;
    corelane_box box = *classes.label.box;
    box.end[0] = 1;
    if (box_count(&box, ndim) == 1) {
        int64_t members[CLASS_COUNT] = {0};
        count_members(&classes, &box, 0, 1, members);
        if (!classes.image.view)
            classes_fill_background(members, 1, 1);
        return rank < members[kind] ? first_place(&box, ndim, shape) : -1;
    }
    for (int axis = box_length(&box, 1) > 1 ? 1 : 2; axis < ndim; axis++) {
        int64_t length = box.end[axis], at = box.begin[axis];
        memset(counts, 0, (size_t)(CLASS_COUNT * length) * sizeof *counts);
        count_members(&classes, &box, axis, length, counts);
        if (!classes.image.view)
            classes_fill_background(counts, length, box_count(&box, ndim) / box_length(&box, axis));
        for (; at < length && rank >= counts[kind * length + at]; at++)
            rank -= counts[kind * length + at];
        if (at == length)
            return -1;
        box.begin[axis] = at;
        box.end[axis] = at + 1;
    }
    return first_place(&box, ndim, shape);
}
