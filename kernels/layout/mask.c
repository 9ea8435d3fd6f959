#include "kernels/layout/mask.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/layout/region.h"
#include "kernels/threads.h"

#define RUN_MAX 1024  /* elements marked at a time */
#define MARGIN_MIN 64 /* a shorter run costs as much as one of this length */
#define NS_PER_BYTE 0.1

/* Visits a box in runs along the spatial axis that is fastest in memory. */
struct walk {
    struct box box;
    int axes[CORELANE_MAX_DIMS], rank; /* the spatial axes, from the fastest */
    int64_t position[CORELANE_MAX_DIMS], count;
};

/* Walks piece `part` of `parts` of the box. Call walk_next before reading the first run. */
static struct walk walk_start(const corelane_view *view, const struct box *box, int64_t part,
                              int64_t parts) {
    corelane_view boxed = *view;
    for (int axis = 1; axis < view->ndim; axis++)
        boxed.shape[axis] = box->end[axis] - box->begin[axis];
    int order[CORELANE_MAX_DIMS];
    view_axis_order(&boxed, order);
    struct walk walk = {.box = *box};
    for (int i = view->ndim - 1; i >= 0; i--)
        if (order[i] != 0 && boxed.shape[order[i]] != 1)
            walk.axes[walk.rank++] = order[i];
    if (walk.rank == 0)
        walk.axes[walk.rank++] = 1;
    int slowest = walk.axes[walk.rank - 1];
    walk.box.begin[slowest] += piece_start(boxed.shape[slowest], parts, part);
    walk.box.end[slowest] =
        box->begin[slowest] + piece_start(boxed.shape[slowest], parts, part + 1);
    memcpy(walk.position, walk.box.begin, sizeof walk.position);
    if (corelane_view_count(&boxed) == 0 || walk.box.begin[slowest] == walk.box.end[slowest])
        walk.rank = 0;
    return walk;
}

static bool walk_next(struct walk *walk) {
    for (int i = 0; i < walk->rank; i++) {
        int axis = walk->axes[i], along = walk->axes[0];
        walk->position[axis] += i == 0 ? walk->count : 1;
        if (walk->position[axis] < walk->box.end[axis]) {
            walk->count = min_i64(walk->box.end[along] - walk->position[along], RUN_MAX);
            return true;
        }
        walk->position[axis] = walk->box.begin[axis];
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

/* Marks `count` elements of the walk's run, from its element `skip` on. */
static void mark_run(const struct mask *mask, const struct walk *walk, int64_t skip, int64_t count,
                     uint8_t *marks) {
    const corelane_view *view = mask->view;
    const struct marks_kernels *kernels = marks_kernels_for(isa_current());
    int64_t size = (int64_t)corelane_dtype_size(view->dtype), stride = view->strides[walk->axes[0]];
    const char *start =
        (const char *)view->data + (stride == -size ? skip + count - 1 : skip) * stride;
    for (int axis = 1; axis < view->ndim; axis++)
        start += walk->position[axis] * view->strides[axis];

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

struct bounds_job {
    const struct mask *mask;
    int64_t parts;
    struct box *found; /* one for each part; empty where end is 0 */
};

static void box_include(struct box *box, int axis, int64_t begin, int64_t end) {
    box->begin[axis] = box->end[axis] == 0 ? begin : min_i64(box->begin[axis], begin);
    box->end[axis] = max_i64(box->end[axis], end);
}

static void grow_by_run(const struct mask *mask, const struct walk *walk, int64_t skip,
                        int64_t count, struct box *box) {
    uint8_t marks[RUN_MAX];
    mark_run(mask, walk, skip, count, marks);
    const uint8_t *first = memchr(marks, 1, (size_t)count);
    if (!first)
        return;
    const uint8_t *last = memrchr(marks, 1, (size_t)count);
    for (int axis = 1; axis < mask->view->ndim; axis++) {
        int64_t at = walk->position[axis];
        if (axis == walk->axes[0])
            box_include(box, axis, at + skip + (first - marks), at + skip + (last - marks) + 1);
        else
            box_include(box, axis, at, at + 1);
    }
}

/* What lies inside the box so far cannot grow it, so of most runs only the two ends are read. */
static void find_bounds(void *context, int64_t part, int thread) {
    (void)thread;
    const struct bounds_job *job = context;
    struct box whole = region_whole(job->mask->view), box = {0};
    struct walk walk = walk_start(job->mask->view, &whole, part, job->parts);
    int along = walk.axes[0];
    while (walk_next(&walk)) {
        bool is_inside = box.end[along] > 0;
        for (int i = 1; i < walk.rank; i++) {
            int axis = walk.axes[i];
            is_inside &=
                walk.position[axis] >= box.begin[axis] && walk.position[axis] < box.end[axis];
        }
        int64_t front = box.begin[along] - walk.position[along];
        int64_t back = walk.position[along] + walk.count - box.end[along];
        front = front > 0 ? max_i64(front, MARGIN_MIN) : 0;
        back = back > 0 ? max_i64(back, MARGIN_MIN) : 0;
        if (!is_inside || front + back >= walk.count)
            front = walk.count, back = 0;
        if (front > 0)
            grow_by_run(job->mask, &walk, 0, front, &box);
        if (back > 0)
            grow_by_run(job->mask, &walk, walk.count - back, back, &box);
    }
    job->found[part] = box;
}

size_t mask_bounds_scratch_bytes(const corelane_threads *threads) {
    return (size_t)corelane_threads_count(threads) * sizeof(struct box);
}

bool mask_bounds(const struct mask *mask, corelane_threads *threads, void *scratch,
                 struct box *bounds) {
    threads = threads_for_cost(threads, NS_PER_BYTE * (double)view_bytes(mask->view));
    struct bounds_job job = {mask, corelane_threads_count(threads), scratch};
    corelane_parallel(threads, job.parts, find_bounds, &job);
    *bounds = (struct box){0};
    for (int64_t part = 0; part < job.parts; part++)
        for (int axis = 1; axis < mask->view->ndim && job.found[part].end[1] > 0; axis++)
            box_include(bounds, axis, job.found[part].begin[axis], job.found[part].end[axis]);
    return bounds->end[1] > 0;
}

/* ---- Classes ---- */

corelane_status classes_init(struct classes *classes, const corelane_view *label,
                             const corelane_view *image, double image_threshold,
                             corelane_error *err) {
    TRY(axes_require(label, 1, err));
    if (image)
        TRY(axes_require_same(label, "the label", image, "the image", err));
    *classes = (struct classes){
        .label = {label, {.is_nonzero = true}, .first_channel = label->shape[0] > 1},
        .image = {image, {.threshold = image_threshold}},
    };
    return CORELANE_OK;
}

/* Adds the members in the walk to counts[kind * length + i], where i is their index on `axis`, of
 * that length. Without an image the background is left for the caller to work out. */
static void count_members(const struct classes *classes, struct walk *walk, int axis,
                          int64_t *counts) {
    const struct marks_kernels *kernels = marks_kernels_for(isa_current());
    int64_t length = classes->label.view->shape[axis];
    uint8_t marks[CLASS_COUNT][RUN_MAX];
    while (walk_next(walk)) {
        int64_t count = walk->count;
        mark_run(&classes->label, walk, 0, count, marks[CLASS_FOREGROUND]);
        if (classes->image.view) {
            mark_run(&classes->image, walk, 0, count, marks[CLASS_BACKGROUND]);
            for (int64_t i = 0; i < count; i++)
                marks[CLASS_BACKGROUND][i] &= ~marks[CLASS_FOREGROUND][i];
        }
        for (int kind = 0; kind < (classes->image.view ? CLASS_COUNT : 1); kind++) {
            int64_t *totals = counts + kind * length + walk->position[axis];
            if (axis != walk->axes[0])
                *totals += kernels->sum(marks[kind], count);
            else if (memchr(marks[kind], 1, (size_t)count))
                kernels->add(marks[kind], count, totals);
        }
    }
}

static void count_rest_as_background(const corelane_view *view, int axis, int64_t *counts) {
    int64_t length = view->shape[axis], slice = 1;
    for (int later = axis + 1; later < view->ndim; later++)
        slice *= view->shape[later];
    for (int64_t i = 0; i < length; i++)
        counts[CLASS_BACKGROUND * length + i] = slice - counts[CLASS_FOREGROUND * length + i];
}

int64_t classes_index_length(const struct classes *classes) {
    return CLASS_COUNT * classes->label.view->shape[1];
}

double classes_index_cost_ns(const struct classes *classes) {
    int64_t image_bytes = classes->image.view ? view_bytes(classes->image.view) : 0;
    return NS_PER_BYTE * (double)(view_bytes(classes->label.view) + image_bytes);
}

size_t classes_scratch_bytes(const struct classes *classes, const corelane_threads *threads) {
    int64_t longest = corelane_threads_count(threads) * classes_index_length(classes);
    for (int axis = 2; axis < classes->label.view->ndim; axis++)
        longest = max_i64(longest, CLASS_COUNT * classes->label.view->shape[axis]);
    return (size_t)longest * sizeof(int64_t);
}

struct index_job {
    const struct classes *classes;
    int64_t parts;
    int64_t *counts; /* an index for each part */
};

static void index_part(void *context, int64_t part, int thread) {
    (void)thread;
    const struct index_job *job = context;
    int64_t length = classes_index_length(job->classes);
    struct box whole = region_whole(job->classes->label.view);
    struct walk walk = walk_start(job->classes->label.view, &whole, part, job->parts);
    memset(job->counts + part * length, 0, (size_t)length * sizeof *job->counts);
    count_members(job->classes, &walk, 1, job->counts + part * length);
}

void classes_index(const struct classes *classes, corelane_threads *threads, void *scratch,
                   int64_t *index) {
    threads = threads_for_cost(threads, classes_index_cost_ns(classes));
    struct index_job job = {classes, corelane_threads_count(threads), scratch};
    corelane_parallel(threads, job.parts, index_part, &job);
    int64_t length = classes_index_length(classes);
    for (int64_t i = 0; i < length; i++) {
        index[i] = 0;
        for (int64_t part = 0; part < job.parts; part++)
            index[i] += job.counts[part * length + i];
    }
    if (!classes->image.view)
        count_rest_as_background(classes->label.view, 1, index);
}

bool classes_find(const struct classes *classes, const int64_t *index, enum class_kind kind,
                  int64_t rank, void *scratch, int64_t position[CORELANE_MAX_DIMS]) {
    const corelane_view *view = classes->label.view;
    struct box box = region_whole(view);
    const struct classes label_alone = {.label = classes->label};
    if (kind == CLASS_FOREGROUND)
        classes = &label_alone;
    for (int axis = 1; axis < view->ndim; axis++) {
        int64_t length = view->shape[axis], at = 0;
        if (axis > 1) {
            struct walk walk = walk_start(view, &box, 0, 1);
            index = memset(scratch, 0, (size_t)(CLASS_COUNT * length) * sizeof *index);
            count_members(classes, &walk, axis, scratch);
            if (!classes->image.view)
                count_rest_as_background(view, axis, scratch);
        }
        for (const int64_t *counts = index + kind * length; at < length && rank >= counts[at]; at++)
            rank -= counts[at];
        if (at == length)
            return false;
        position[axis] = box.begin[axis] = at;
        box.end[axis] = at + 1;
    }
    return true;
}
