#include "worker/pull/padding.h"

void padding_reach(const struct node *node, const corelane_box *box, corelane_box *in_box) {
    const corelane_view *in = &node->inputs[0]->view;
    *in_box = (corelane_box){0};
    for (int axis = 0; axis < in->ndim; axis++) {
        int64_t front = node->pad->front[axis], length = in->shape[axis];
        struct interval indices = {box->begin[axis] - front, box->end[axis] - front};
        if (node->pad->edge == CORELANE_EDGE_CONSTANT)
            indices = (struct interval){max_i64(indices.begin, 0), min_i64(indices.end, length)};
        else
            indices = fold_interval(indices, length, node->pad->edge);
        in_box->begin[axis] = indices.begin;
        in_box->end[axis] = indices.end;
    }
}

bool padding_cut_at_seam(const struct node *node, const corelane_box *box, corelane_box parts[2]) {
    for (int axis = 0; node->pad->edge == CORELANE_EDGE_WRAP && axis < node->view.ndim; axis++) {
        int64_t length = node->inputs[0]->view.shape[axis];
        int64_t first = ((box->begin[axis] - node->pad->front[axis]) % length + length) % length;
        if (box_length(box, axis) >= length || first + box_length(box, axis) <= length)
            continue;
        parts[0] = parts[1] = *box;
        parts[0].end[axis] = parts[1].begin[axis] = box->begin[axis] + length - first;
        return true;
    }
    return false;
}

static void fill(struct puller *puller, const struct node *node, const corelane_view *to) {
    corelane_view from = *to;
    from.data = &node->pad->constant;
    memset(from.strides, 0, sizeof from.strides);
    if (corelane_view_count(to) > 0)
        puller_copy(puller, &from, to, node->maker);
}

void padding_fill(struct puller *puller, const struct node *node, const corelane_box *box,
                  const corelane_box *in_box, corelane_view *to) {
    if (box_count(in_box, to->ndim) == 0) {
        fill(puller, node, to);
        return;
    }
    int order[CORELANE_MAX_DIMS] = {0};
    view_axis_order(to, order);
    for (int i = 0; i < to->ndim; i++) {
        int axis = order[i];
        int64_t before = in_box->begin[axis] + node->pad->front[axis] - box->begin[axis];
        int64_t inside = box_length(in_box, axis);
        corelane_view side = *to;
        side.shape[axis] = before;
        fill(puller, node, &side);
        side.shape[axis] = to->shape[axis] - before - inside;
        view_advance(&side, (before + inside) * to->strides[axis]);
        fill(puller, node, &side);
        to->shape[axis] = inside;
        view_advance(to, before * to->strides[axis]);
    }
}

/* Adjacent outputs that are a plain, mirrored or repeated run of the input. */
struct copied_run {
    int64_t source, step, length;
};

/* The run that starts at the input's index `position`, of an axis of `n`. */
static struct copied_run run_at(corelane_edge edge, int64_t position, int64_t n) {
    if (position >= 0 && position < n)
        return (struct copied_run){position, 1, n - position};
    if (edge == CORELANE_EDGE_REPLICATE || n == 1)
        return position < 0 ? (struct copied_run){0, 0, -position}
                            : (struct copied_run){n - 1, 0, INT64_MAX};
    int64_t period = edge == CORELANE_EDGE_WRAP ? n : 2 * (n - (edge == CORELANE_EDGE_REFLECT));
    int64_t phase = (position % period + period) % period;
    if (phase < n)
        return (struct copied_run){phase, 1, n - phase};
    return (struct copied_run){period - phase - (edge == CORELANE_EDGE_SYMMETRIC), -1,
                               period - phase};
}

struct repetition {
    struct puller *puller;
    const struct node *node;
    const corelane_box *in_box, *box;
    int order[CORELANE_MAX_DIMS];
};

/* Cuts the output into runs along each axis in turn, the slowest first. The axes before `depth` are
 * cut already, so `from` and `to` agree on them. */
static void write_runs(const struct repetition *job, int depth, corelane_view from,
                       corelane_view to) {
    if (depth == to.ndim) {
        puller_copy(job->puller, &from, &to, job->node->maker);
        return;
    }
    const struct pad *pad = job->node->pad;
    int axis = job->order[depth];
    int64_t n = job->node->inputs[0]->view.shape[axis], stride = from.strides[axis];
    char *source = from.data, *target = to.data;
    for (int64_t at = job->box->begin[axis]; at < job->box->end[axis]; at += to.shape[axis]) {
        struct copied_run run = run_at(pad->edge, at - pad->front[axis], n);
        to.data = target + (at - job->box->begin[axis]) * to.strides[axis];
        to.shape[axis] = from.shape[axis] = min_i64(run.length, job->box->end[axis] - at);
        from.data = source + (run.source - job->in_box->begin[axis]) * stride;
        from.strides[axis] = run.step * stride;
        write_runs(job, depth + 1, from, to);
    }
}

void padding_repeat(struct puller *puller, const struct node *node, const corelane_view *in,
                    const corelane_box *in_box, const corelane_box *box, const corelane_view *to) {
    struct repetition job = {puller, node, in_box, box};
    view_axis_order(to, job.order);
    if (!puller->is_dry)
        write_runs(&job, 0, *in, *to);
}
