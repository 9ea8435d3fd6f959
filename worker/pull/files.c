#include "worker/pull/files.h"

/* The places in the file's order of a box's first element and of the one after its last. */
static struct interval places_of(const corelane_view *view, const corelane_box *box) {
    int64_t size = (int64_t)corelane_dtype_size(view->dtype);
    struct interval places = {0, 1};
    for (int axis = 0; axis < view->ndim; axis++) {
        CHECK(view->strides[axis] >= 0);
        places.begin += box->begin[axis] * view->strides[axis] / size;
        places.end += (box->end[axis] - 1) * view->strides[axis] / size;
    }
    return places;
}

static void tally_order(const struct puller *puller, struct node *node, const corelane_box *box) {
    struct node_tally *tally = &node->tally;
    struct interval places = places_of(&node->view, box);
    tally->goes_back |= places.begin < tally->furthest;
    tally->furthest = max_i64(tally->furthest, places.end);
    tally->reach = max_i64(tally->reach, tally->furthest - places.begin);
    tally->has_several_readers |= tally->reader && tally->reader != puller->demand;
    tally->reader = puller->demand;
}

static corelane_status read_planned(struct puller *puller, const struct node *node,
                                    const struct read_plan *plan, void *memory,
                                    corelane_error *err) {
    struct stack_mark mark = puller_mark(puller);
    void *scratch = puller_take(puller, plan->scratch_bytes);
    corelane_status status = CORELANE_OK;
    if (!puller->is_dry) {
        uint64_t start_ns = meter_start(puller->meter, node->maker, NULL);
        status = source_read_box(node->source, &plan->box, memory, scratch, puller->threads, err);
        meter_stop(puller->meter, node->maker, start_ns,
                   box_count(&plan->box, node->view.ndim) *
                       (int64_t)corelane_dtype_size(node->view.dtype));
    }
    puller_release(puller, mark);
    return status;
}

static void count_read(struct puller *puller, struct node *node, const struct read_plan *plan) {
    puller_count_work(puller, node, &plan->box);
    puller->file_bytes += plan->file_bytes;
    if (puller->is_tallying && node != puller->filling && source_info(node->source)->is_sequential)
        tally_order(puller, node, &plan->box);
}

bool file_fills(const struct node *node, const corelane_box *box, const corelane_view *to) {
    corelane_view gapless;
    view_of_box(&gapless, &node->view, box, NULL);
    if (node->store.kind == STORE_WINDOW || !view_same_strides(&gapless, to))
        return false;
    struct read_plan plan = source_plan_read(node->source, box);
    return box_contains(box, &plan.box, node->view.ndim);
}

corelane_status file_read_into(struct puller *puller, struct node *node, const corelane_box *box,
                               const corelane_view *to, corelane_error *err) {
    struct read_plan plan = source_plan_read(node->source, box);
    int64_t low, high;
    view_span(to, &low, &high);
    count_read(puller, node, &plan);
    return read_planned(puller, node, &plan, puller->is_dry ? NULL : (char *)to->data + low, err);
}

/* ---- The window ---- */

/* The largest box whose elements are adjacent in the file, start at the first of `places` and lie
 * within them. */
static corelane_box first_run(const corelane_view *view, struct interval places) {
    int order[CORELANE_MAX_DIMS] = {0};
    view_axis_order(view, order);
    corelane_box box = {0};
    int64_t rest = places.begin, count = 1;
    bool is_growing = true;
    for (int i = view->ndim - 1; i >= 0; i--) {
        int axis = order[i];
        int64_t n = view->shape[axis], index = box.begin[axis] = rest % n;
        int64_t length = is_growing ? min_i64(n - index, (places.end - places.begin) / count) : 1;
        box.end[axis] = index + length;
        is_growing &= length == n;
        rest /= n;
        count *= length;
    }
    return box;
}

/* Reads on to the place `end`, first dropping what no request can want again if room is short. */
static corelane_status advance_window(struct puller *puller, struct node *node, int64_t end,
                                      corelane_error *err) {
    __typeof__(node->store.window) *window = &node->store.window;
    int64_t size = (int64_t)corelane_dtype_size(node->view.dtype);
    char *memory = puller->scratch + node->store.piece.offset;
    if (end - window->begin > window->capacity) {
        int64_t begin = end - window->reach;
        window->end = max_i64(window->end, begin);
        if (window->end > begin)
            memmove(memory, memory + (begin - window->begin) * size,
                    (size_t)((window->end - begin) * size));
        window->begin = begin;
    }
    while (window->end < end) {
        corelane_box run = first_run(&node->view, (struct interval){window->end, end});
        struct read_plan plan = source_plan_read(node->source, &run);
        CHECK(box_contains(&run, &plan.box, node->view.ndim));
        TRY(read_planned(puller, node, &plan, memory + (window->end - window->begin) * size, err));
        window->end += box_count(&run, node->view.ndim);
    }
    return CORELANE_OK;
}

/* The tile is a copy, since a later request may move what the window holds. */
static corelane_status read_through_window(struct puller *puller, struct node *node,
                                           const corelane_box *box, const corelane_view *tile,
                                           corelane_error *err) {
    struct interval places = places_of(&node->view, box);
    corelane_box whole = box_whole(&node->view);
    corelane_view held = node->view;
    view_narrow(&held, &whole, box);
    if (puller->is_dry) {
        struct read_plan plan = source_plan_read(node->source, &whole);
        int64_t fresh = max_i64(places.end - max_i64(node->tally.furthest, places.begin), 0);
        double share = (double)fresh / (double)corelane_view_count(&node->view);
        TRY(read_planned(puller, node, &plan, NULL, err));
        if (puller->is_tallying) {
            puller->cost_ns += share * plan.cost_ns;
            puller->file_bytes += (int64_t)(share * (double)plan.file_bytes);
            puller_count_reading(puller, node, box);
            tally_order(puller, node, box);
        }
    } else {
        TRY(advance_window(puller, node, places.end, err));
        CHECK(places.begin >= node->store.window.begin);
        held.data =
            puller->scratch + node->store.piece.offset +
            (places.begin - node->store.window.begin) * (int64_t)corelane_dtype_size(held.dtype);
    }
    puller_copy(puller, &held, tile, node->maker);
    return CORELANE_OK;
}

corelane_status file_read(struct puller *puller, struct node *node, const corelane_box *box,
                          corelane_view *view, corelane_error *err) {
    if (node->store.kind == STORE_WINDOW) {
        puller_take_tile(puller, &node->view, box, view);
        return read_through_window(puller, node, box, view, err);
    }
    struct read_plan plan = source_plan_read(node->source, box);
    void *memory = puller_take_tile(puller, &node->view, &plan.box, view);
    view_narrow(view, &plan.box, box);
    count_read(puller, node, &plan);
    return read_planned(puller, node, &plan, memory, err);
}

corelane_status files_verify(const struct meter *meter, const struct node *node,
                             corelane_error *err) {
    for (; node; node = node->older) {
        if (node->kind != NODE_FILE || !source_info(node->source)->is_sequential)
            continue;
        uint64_t start_ns = meter_start(meter, node->maker, NULL);
        TRY(source_verify(node->source, err));
        meter_stop(meter, node->maker, start_ns, 0);
    }
    return CORELANE_OK;
}
