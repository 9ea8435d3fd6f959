#include "kernels/post/runs.h"

#include <math.h>
#include <string.h>

#include "kernels/intensity/flat.h"
#include "kernels/pointwise/stage.h"
#include "kernels/post/rows.h"

#define MAX_VALUES ((uint32_t)1 << 20)
#define NO_CLASS UINT32_MAX

/* ---- Volumes ---- */

/* The spatial axis whose elements are adjacent. */
static int find_row_axis(const corelane_view *view) {
    int64_t size = (int64_t)corelane_dtype_size(view->dtype);
    for (int axis = 1; axis < view->ndim; axis++)
        if (view->shape[axis] > 1 && view->strides[axis] == size)
            return axis;
    return view->ndim - 1;
}

struct volume volume_of(const corelane_view *view) {
    struct volume volume = {view->data, view->dtype, {view->shape[0], 1, 1, 1}, {view->strides[0]}};
    int order[CORELANE_MAX_DIMS], row_axis = find_row_axis(view), next = ROW_AXIS - 1;
    view_axis_order(view, order);
    for (int i = view->ndim - 1; i >= 0; i--) {
        int axis = order[i];
        if (axis == 0)
            continue;
        int place = axis == row_axis ? ROW_AXIS : next--;
        volume.shape[place] = view->shape[axis];
        volume.strides[place] = view->strides[axis];
        volume.weights[place] = 1;
        for (int later = axis + 1; later < view->ndim; later++)
            volume.weights[place] *= view->shape[later];
    }
    volume.strides[ROW_AXIS] = (int64_t)corelane_dtype_size(view->dtype);
    return volume;
}

struct volume volume_part(const struct volume *volume, const corelane_box *box) {
    struct volume part = *volume;
    for (int axis = 0; axis < VOLUME_AXES; axis++) {
        part.data += box->begin[axis] * volume->strides[axis];
        part.shape[axis] = box_length(box, axis);
    }
    return part;
}

struct volume volume_channel(const struct volume *volume, int64_t channel) {
    struct volume part = *volume;
    part.data += channel * volume->strides[0];
    part.shape[0] = 1;
    return part;
}

/* ---- Values ---- */

struct label_value label_value_of(corelane_dtype dtype, double number) {
    struct label_value value = {0, number};
    cast_row(CORELANE_FLOAT64, &number, dtype, &value.bits, 1);
    return value;
}

static struct label_value read_value(const char *element, corelane_dtype dtype, size_t size) {
    struct label_value value = {0};
    memcpy(&value.bits, element, size);
    if (value.bits != 0)
        cast_row(dtype, element, CORELANE_FLOAT64, &value.number, 1);
    return value;
}

bool foreground_is_nonzero(const void *context, struct label_value value) {
    (void)context;
    return value.number != 0 && !isnan(value.number);
}

bool foreground_is_positive(const void *context, struct label_value value) {
    (void)context;
    return value.number > 0;
}

bool foreground_is_listed(const void *context, struct label_value value) {
    const corelane_arg *list = context;
    for (size_t i = 0; i < list->count; i++)
        if (list->numbers[i] == value.number)
            return true;
    return false;
}

/* ---- Finding runs ---- */

static size_t slot_count(const struct label_runs *runs) {
    return 2 * (size_t)runs->class_capacity;
}

size_t runs_init(struct label_runs *runs, const struct volume *volume, uint32_t capacity,
                 void *memory) {
    size_t bits = 8 * corelane_dtype_size(volume->dtype);
    uint32_t classes = bits <= 16 ? (uint32_t)1 << bits : MAX_VALUES;
    *runs = (struct label_runs){.capacity = capacity,
                                .class_capacity = capacity < classes ? capacity : classes};
    size_t items_at = runs->class_capacity * sizeof *runs->classes;
    size_t slots_at = items_at + capacity * sizeof *runs->items;
    size_t starts_at = slots_at + slot_count(runs) * sizeof *runs->class_slots;
    if (memory) {
        runs->classes = memory;
        runs->items = (struct label_run *)((char *)memory + items_at);
        runs->class_slots = (uint32_t *)((char *)memory + slots_at);
        runs->row_starts = (uint32_t *)((char *)memory + starts_at);
    }
    return starts_at + (size_t)(volume_row_count(volume) + 1) * sizeof *runs->row_starts;
}

/* NO_CLASS if the value is new and there is no room for it. */
static uint32_t find_class(struct label_runs *runs, struct label_value value) {
    size_t slot = (value.bits * 0x9e3779b97f4a7c15 >> 32) * slot_count(runs) >> 32;
    for (; runs->class_slots[slot]; slot = slot + 1 == slot_count(runs) ? 0 : slot + 1)
        if (runs->classes[runs->class_slots[slot] - 1].value.bits == value.bits)
            return runs->class_slots[slot] - 1;
    if (runs->class_count == runs->class_capacity)
        return NO_CLASS;
    runs->classes[runs->class_count] =
        (struct label_class){value, {INT64_MAX, INT64_MAX, INT64_MAX, INT64_MAX}};
    runs->class_slots[slot] = ++runs->class_count;
    return runs->class_count - 1;
}

struct row_search {
    struct label_runs *runs;
    struct foreground foreground;
    int64_t index[VOLUME_AXES];
    const char *row;
    uint32_t first_run;
};

static void widen_class(struct label_class *class, const int64_t *index, struct label_run run) {
    for (int axis = 0; axis < VOLUME_AXES; axis++) {
        class->begin[axis] =
            min_i64(class->begin[axis], axis == ROW_AXIS ? run.begin : index[axis]);
        class->end[axis] = max_i64(class->end[axis], axis == ROW_AXIS ? run.end : index[axis] + 1);
    }
}

/* The elements from `begin` to `end` have one value. */
static corelane_status add_stretch(const struct row_search *search, int64_t begin, int64_t end,
                                   corelane_error *err) {
    struct label_runs *runs = search->runs;
    int64_t size = runs->volume.strides[ROW_AXIS];
    struct label_value value =
        read_value(search->row + begin * size, runs->volume.dtype, (size_t)size);
    runs->least = value.number < runs->least ? value.number : runs->least;
    runs->greatest = value.number > runs->greatest ? value.number : runs->greatest;
    if (!search->foreground.holds(search->foreground.context, value))
        return CORELANE_OK;
    if (runs->count == runs->capacity)
        return fail(err, CORELANE_INVALID, "its input changed while it ran");
    struct label_run run = {(int32_t)begin, (int32_t)end};
    if (search->foreground.has_classes) {
        if ((run.class = find_class(runs, value)) == NO_CLASS)
            return fail(err, CORELANE_DATA,
                        "it has more than %" PRIu32 " different values, so it is hardly a label",
                        runs->class_capacity);
        widen_class(&runs->classes[run.class], search->index, run);
    }
    struct label_run *last = runs->count > search->first_run ? &runs->items[runs->count - 1] : NULL;
    if (last && last->end == run.begin && last->class == run.class)
        last->end = run.end;
    else
        runs->items[runs->count++] = run;
    return CORELANE_OK;
}

static corelane_status search_row(const struct row_search *search, corelane_error *err) {
    const struct volume *volume = &search->runs->volume;
    int64_t length = volume->shape[ROW_AXIS], size = volume->strides[ROW_AXIS], begin = 0;
    int32_t changes[BLOCK_LENGTH];
    /* Each block starts with the last element of the one before. */
    for (int64_t at = 0; at + 1 < length; at += BLOCK_LENGTH - 1) {
        int64_t count = post_kernels_for(isa_current())
                            ->find_changes(search->row + at * size, (int)size,
                                           min_i64(BLOCK_LENGTH, length - at), changes);
        for (int64_t i = 0; i < count; begin = at + changes[i++])
            TRY(add_stretch(search, begin, at + changes[i], err));
    }
    return add_stretch(search, begin, length, err);
}

corelane_status runs_find(struct label_runs *runs, const struct volume *volume,
                          struct foreground foreground, corelane_error *err) {
    runs->volume = *volume;
    runs->count = 0;
    runs->least = INFINITY;
    runs->greatest = -INFINITY;
    if (foreground.has_classes) {
        runs->class_count = 0;
        memset(runs->class_slots, 0, slot_count(runs) * sizeof *runs->class_slots);
    }
    struct row_search search = {runs, foreground};
    int64_t rows = volume_row_count(volume);
    for (int64_t row = 0; row < rows; row++, volume_next_row(volume, search.index)) {
        search.row = volume_row(volume, search.index);
        runs->row_starts[row] = search.first_run = runs->count;
        TRY(search_row(&search, err));
    }
    runs->row_starts[rows] = runs->count;
    return CORELANE_OK;
}

/* A run starts at a change of value, or else where a row or a block does. */
int64_t runs_bound(const corelane_view *block, const corelane_view *model) {
    struct flat flat;
    struct block_room room;
    int32_t changes[BLOCK_LENGTH];
    flat_init(&flat, block, model);
    int64_t bound = flat.count / block->shape[find_row_axis(model)] + flat_block_count(&flat);
    for (int64_t i = 0; i < flat_block_count(&flat); i++)
        bound += post_kernels_for(isa_current())
                     ->find_changes(flat_read(&flat, i, flat.dtype, &room),
                                    (int)corelane_dtype_size(flat.dtype),
                                    flat_block_length(&flat, i), changes);
    return bound;
}
