#include "kernels/post/objects.h"

#include <string.h>

#define MAX_RUNS (UINT32_MAX - 1)
#define USUAL_RUNS_IN_A_ROW 8
#define RUN_COST_NS 30

/* ---- Planning ---- */

static corelane_status count_runs(const corelane_work *block, void *partial, corelane_error *err) {
    (void)err;
    const struct objects_plan *plan = block->context;
    *(int64_t *)partial += runs_bound(block->inputs[0], &plan->output);
    return CORELANE_OK;
}

static void add_counts(const void *context, void *total, const void *partial) {
    (void)context;
    *(int64_t *)total += *(const int64_t *)partial;
}

static corelane_status keep_count(corelane_step *step, const void *total, corelane_error *err) {
    struct objects_plan *plan = step->state;
    plan->run_bound = *(const int64_t *)total;
    if (plan->run_bound > MAX_RUNS)
        return fail(err, CORELANE_DATA, "its value changes more than %" PRIu32 " times", MAX_RUNS);
    return CORELANE_OK;
}

/* Returns the size of the scratch, which is NULL to learn that. */
static size_t lay_out(struct objects *objects, const struct objects_plan *plan, char *scratch) {
    size_t capacity = (size_t)plan->run_bound;
    size_t items_at = round_up(
        runs_init(&objects->runs, &objects->label, (uint32_t)capacity, scratch), LINE_BYTES);
    size_t chosen_at = items_at + capacity * sizeof *objects->items;
    size_t spare_at = round_up(chosen_at + capacity * sizeof(bool), LINE_BYTES);
    if (scratch) {
        objects->items = (struct object *)(scratch + items_at);
        objects->is_chosen = (bool *)(scratch + chosen_at);
        objects->spare = scratch + spare_at;
    }
    return spare_at + plan->spare_bytes;
}

corelane_status objects_plan(corelane_step *step, corelane_work_fn *run, size_t spare_bytes,
                             corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    struct objects_plan *plan = step->state;
    corelane_view *out, order = *in;
    TRY(spatial_check_input(in, err));
    if (in->shape[0] == 0)
        return CORELANE_OK;
    TRY(corelane_step_output(step, 0, in->dtype, in->ndim, in->shape, &out, err));
    order.strides[0] = VIEW_MAX_BYTES;
    view_set_strides_like(out, &order);
    plan->output = *out;
    plan->spare_bytes = spare_bytes;
    struct objects objects = {volume_of(out)};
    if (step->is_estimate)
        plan->run_bound = min_i64(USUAL_RUNS_IN_A_ROW * volume_row_count(&objects.label), MAX_RUNS);
    if (plan->run_bound == 0) {
        corelane_survey survey = {sizeof survey,
                                  {in},
                                  .flags = CORELANE_SURVEY_ANY_ORDER,
                                  .total_bytes = sizeof(int64_t),
                                  .context = plan,
                                  .partial = count_runs,
                                  .merge = add_counts,
                                  .finish = keep_count};
        return corelane_step_survey(step, &survey, err);
    }
    double cost_ns = move_cost_ns(in->dtype) * (double)corelane_view_count(in) +
                     RUN_COST_NS * (double)plan->run_bound;
    corelane_whole whole = {sizeof whole, run, plan, lay_out(&objects, plan, NULL),
                            .cost_ns = cost_ns};
    return corelane_step_whole(step, &whole, err);
}

void objects_begin(struct objects *objects, const corelane_work *work) {
    pass_copy(work->inputs[0], work->outputs[0], work->threads);
    corelane_view label = ((const struct objects_plan *)work->context)->output;
    label.data = work->outputs[0]->data;
    objects->label = volume_of(&label);
    lay_out(objects, work->context, work->scratch);
}

/* ---- Joining runs ---- */

/* While runs are joined, `object` leads to an earlier run of the same object, or to itself. */
static uint32_t find_root(struct label_run *runs, uint32_t run) {
    while (runs[run].object != run)
        run = runs[run].object = runs[runs[run].object].object;
    return run;
}

static void join(struct label_run *runs, uint32_t one, uint32_t other) {
    one = find_root(runs, one);
    other = find_root(runs, other);
    if (one < other)
        runs[other].object = one;
    else
        runs[one].object = other;
}

/* `reach` is 1 if runs that only meet at their ends' corners are neighbours, and else 0. */
static void join_rows(struct label_runs *runs, int64_t row, int64_t earlier, int32_t reach) {
    struct label_run *items = runs->items;
    uint32_t from = runs->row_starts[earlier], end = runs->row_starts[earlier + 1];
    for (uint32_t i = runs->row_starts[row]; i < runs->row_starts[row + 1]; i++) {
        while (from < end && items[from].end <= items[i].begin - reach)
            from++;
        for (uint32_t j = from; j < end && items[j].begin - reach < items[i].end; j++)
            if (items[j].class == items[i].class)
                join(items, i, j);
    }
}

/* The earlier rows that hold neighbours of a row's elements. */
struct neighbour_rows {
    int count;
    struct neighbour {
        int steps[ROW_AXIS];
        int32_t reach;
    } rows[13];
};

static struct neighbour_rows list_neighbours(const struct volume *volume, int64_t connectivity) {
    struct neighbour_rows list = {0};
    /* Of the 27 rows around a row, in order, it is itself the one after the first 13. */
    for (int place = 0; place < (int)COUNT_OF(list.rows); place++) {
        struct neighbour row = {{place / 9 - 1, place / 3 % 3 - 1, place % 3 - 1}};
        int64_t axes = 0;
        bool exists = true;
        for (int axis = 0; axis < ROW_AXIS; axis++) {
            axes += row.steps[axis] != 0;
            exists &= row.steps[axis] == 0 || volume->shape[axis] > 1;
        }
        row.reach = axes < connectivity;
        if (exists && axes <= connectivity)
            list.rows[list.count++] = row;
    }
    return list;
}

/* -1 if it lies outside the volume. */
static int64_t find_row(const struct volume *volume, const int64_t *index, const int *steps) {
    int64_t row = 0;
    for (int axis = 0; axis < ROW_AXIS; axis++) {
        int64_t at = index[axis] + steps[axis];
        if (at < 0 || at >= volume->shape[axis])
            return -1;
        row = row * volume->shape[axis] + at;
    }
    return row;
}

/* Each run has its object's number by now. */
static void measure(struct objects *objects) {
    const struct label_runs *runs = &objects->runs;
    const struct volume *volume = &runs->volume;
    for (uint32_t i = 0; i < objects->count; i++)
        objects->items[i] = (struct object){.first = INT64_MAX, .number = i};
    memset(objects->is_chosen, 0, objects->count * sizeof(bool));
    int64_t index[VOLUME_AXES] = {0};
    for (int64_t row = 0; row < volume_row_count(volume); row++, volume_next_row(volume, index)) {
        int64_t place = 0;
        bool is_on_border = false;
        for (int axis = 1; axis < ROW_AXIS; axis++) {
            place += index[axis] * volume->weights[axis];
            is_on_border |= volume->weights[axis] > 0 &&
                            (index[axis] == 0 || index[axis] == volume->shape[axis] - 1);
        }
        for (uint32_t i = runs->row_starts[row]; i < runs->row_starts[row + 1]; i++) {
            struct label_run run = runs->items[i];
            struct object *object = &objects->items[run.object];
            object->size += run.end - run.begin;
            object->first = min_i64(object->first, place + run.begin * volume->weights[ROW_AXIS]);
            object->class = run.class;
            object->touches_border |=
                is_on_border || run.begin == 0 || run.end == volume->shape[ROW_AXIS];
        }
    }
}

void objects_connect(struct objects *objects, const corelane_arg *connectivity) {
    struct label_runs *runs = &objects->runs;
    const struct volume *volume = &runs->volume;
    struct neighbour_rows neighbours =
        list_neighbours(volume, connectivity->is_set ? connectivity->integer : VOLUME_AXES);
    for (uint32_t i = 0; i < runs->count; i++)
        runs->items[i].object = i;
    int64_t index[VOLUME_AXES] = {0};
    for (int64_t row = 0; row < volume_row_count(volume); row++, volume_next_row(volume, index)) {
        bool has_runs = runs->row_starts[row] < runs->row_starts[row + 1];
        for (int i = 0; has_runs && i < neighbours.count; i++) {
            int64_t earlier = find_row(volume, index, neighbours.rows[i].steps);
            if (earlier >= 0)
                join_rows(runs, row, earlier, neighbours.rows[i].reach);
        }
    }
    objects->count = 0;
    for (uint32_t i = 0; i < runs->count; i++) {
        uint32_t earlier = runs->items[i].object;
        runs->items[i].object = earlier == i ? objects->count++ : runs->items[earlier].object;
    }
    measure(objects);
}

void objects_of_classes(struct objects *objects) {
    for (uint32_t i = 0; i < objects->runs.count; i++)
        objects->runs.items[i].object = objects->runs.items[i].class;
    objects->count = objects->runs.class_count;
    measure(objects);
}

/* ---- Painting ---- */

/* Each copy doubles what has been written. */
static void fill(char *to, size_t bytes, uint64_t bits, size_t size) {
    memcpy(to, &bits, size);
    for (size_t done = size; done < bytes; done *= 2)
        memcpy(to + done, to, done < bytes - done ? done : bytes - done);
}

/* `is_chosen` is NULL for all. */
static void paint(const struct label_runs *runs, const bool *is_chosen, const struct volume *volume,
                  uint64_t bits) {
    int64_t index[VOLUME_AXES] = {0}, size = volume->strides[ROW_AXIS];
    for (int64_t row = 0; row < volume_row_count(volume); row++, volume_next_row(volume, index)) {
        for (uint32_t i = runs->row_starts[row]; i < runs->row_starts[row + 1]; i++) {
            struct label_run run = runs->items[i];
            if (!is_chosen || is_chosen[run.object])
                fill(volume_row(volume, index) + run.begin * size,
                     (size_t)((run.end - run.begin) * size), bits, (size_t)size);
        }
    }
}

void objects_paint(const struct objects *objects, const struct volume *volume, uint64_t bits) {
    paint(&objects->runs, objects->is_chosen, volume, bits);
}

void objects_paint_all(const struct objects *objects, const struct volume *volume, uint64_t bits) {
    paint(&objects->runs, NULL, volume, bits);
}
