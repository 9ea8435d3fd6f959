#include "worker/pull/puller.h"

#include <stdlib.h>

/* What a pass spends on starting, on each run of adjacent elements, and on each element that it
 * transposes. */
#define PASS_SETUP_NS 300
#define RUN_NS 6
#define TRANSPOSE_NS 0.2

void puller_release(struct puller *puller, struct stack_mark mark) {
    if (!puller->is_dry)
        scratch_poison(puller->stack + mark.top, puller->top - mark.top);
    puller->top = mark.top;
    puller->held_bytes = mark.held_bytes;
}

void *puller_take(struct puller *puller, size_t bytes) {
    size_t start = puller->top;
    puller->top += round_up(bytes, SCRATCH_ALIGNMENT);
    puller->peak = puller->top > puller->peak ? puller->top : puller->peak;
    if (puller->is_dry)
        return NULL;
    CHECK(puller->top <= puller->stack_bytes);
    scratch_unpoison(puller->stack + start, bytes);
    return puller->stack + start;
}

void *puller_take_tile(struct puller *puller, const corelane_view *model, const corelane_box *box,
                       corelane_view *tile) {
    size_t bytes = (size_t)box_count(box, model->ndim) * corelane_dtype_size(model->dtype);
    void *memory = puller_take(puller, bytes);
    view_of_box(tile, model, box, memory);
    puller->tile_bytes += (double)bytes;
    puller->held_bytes += bytes;
    if (puller->held_bytes > puller->peak_held_bytes)
        puller->peak_held_bytes = puller->held_bytes;
    return memory;
}

void puller_count_reading(struct puller *puller, struct node *node, const corelane_box *box) {
    if (!puller->is_tallying)
        return;
    if (node->tally.requests++ == 0)
        node->tally.box = *box;
    else
        box_include(&node->tally.box, box, node->view.ndim);
}

void puller_count_work(struct puller *puller, struct node *node, const corelane_box *box) {
    if (!puller->is_dry)
        return;
    double cost_ns = node_cost_ns(node, box);
    puller->cost_ns += cost_ns;
    if (!puller->is_tallying || node == puller->filling)
        return;
    node->tally.cost_ns += cost_ns;
    puller_count_reading(puller, node, box);
}

/* The axis that is fastest in memory, and the number of runs of adjacent elements. */
static double count_runs(const corelane_view *view, int *fastest) {
    int order[CORELANE_MAX_DIMS] = {0};
    view_axis_order(view, order);
    int64_t bytes = (int64_t)corelane_dtype_size(view->dtype);
    double runs = 1;
    *fastest = -1;
    for (int i = view->ndim - 1; i >= 0; i--) {
        int axis = order[i];
        if (view->shape[axis] == 1 || view->strides[axis] == 0)
            continue;
        *fastest = *fastest < 0 ? axis : *fastest;
        if (runs == 1 && llabs(view->strides[axis]) == bytes)
            bytes *= view->shape[axis];
        else
            runs *= (double)view->shape[axis];
    }
    return runs;
}

static double moving_cost_ns(const corelane_view *in, const corelane_view *out) {
    int in_axis, out_axis;
    double runs = count_runs(in, &in_axis) + count_runs(out, &out_axis);
    double each_ns =
        move_cost_ns(in->dtype) + (in_axis != out_axis && in_axis >= 0 ? TRANSPOSE_NS : 0);
    return PASS_SETUP_NS + RUN_NS * runs + each_ns * (double)corelane_view_count(out);
}

void puller_pass(struct puller *puller, const struct pass *pass, const corelane_view *in,
                 const corelane_view *out, const struct maker *maker) {
    if (puller->is_dry) {
        puller->cost_ns += moving_cost_ns(in, out);
        return;
    }
    uint64_t start_ns = meter_start(puller->meter, maker, in);
    pass_run(pass, in, out, puller->threads);
    meter_stop(puller->meter, maker, start_ns, view_bytes(out));
}

void puller_store_view(const struct puller *puller, const struct node *node, corelane_view *view) {
    const struct store *store = &node->store;
    if (store->kind == STORE_OUTPUT) {
        *view = node->view;
        view->data = store->output->data;
        return;
    }
    view_of_box(view, &node->view, &store->box,
                puller->is_dry                ? NULL
                : store->kind == STORE_SHARED ? store->memory
                                              : puller->scratch + store->piece.offset);
}
