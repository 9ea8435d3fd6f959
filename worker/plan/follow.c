#include "worker/plan/follow.h"

#include "worker/plan/geometry.h"
#include "worker/plan/grids.h"

struct move {
    struct matrix forward; /* from an index of the image before the step to one after it */
    int axes;
    bool has_boxes;
};

static double move_point(const struct move *move, const double *row, int column) {
    const double *factors = move->forward.at[column];
    double place = factors[3];
    for (int j = 0; j < move->axes; j++)
        place += factors[j] == 0 ? 0 : factors[j] * row[j];
    return place;
}

/* Element j lies between the edges j and j + 1. A box that is turned gives the box around it. */
static double move_edge(const struct move *move, const double *row, int column) {
    const double *factors = move->forward.at[column % move->axes];
    bool is_high = column >= move->axes;
    double edge = factors[3] + 0.5;
    for (int j = 0; j < move->axes; j++) {
        double before = row[j + ((factors[j] < 0) != is_high ? move->axes : 0)];
        edge += factors[j] == 0 ? 0 : factors[j] * (before - 0.5);
    }
    return edge;
}

/* The first element of a row, counting the view's rows in C order. */
static char *row_at(const corelane_view *view, int64_t row) {
    char *at = view->data;
    for (int axis = view->ndim - 2; axis >= 0; row /= view->shape[axis--])
        at += row % view->shape[axis] * view->strides[axis];
    return at;
}

/* The input has whole rows, and the output may have only some of their columns. */
static corelane_status move_rows(const corelane_work *work, corelane_error *err) {
    (void)err;
    const struct move *move = work->context;
    const corelane_view *in = work->inputs[0], *out = work->outputs[0];
    int last = in->ndim - 1, first_column = (int)work->box->begin[last];
    for (int64_t i = 0, count = corelane_view_count(out) / out->shape[last]; i < count; i++) {
        const char *from = row_at(in, i);
        char *to = row_at(out, i);
        double row[2 * SPATIAL_MAX_AXES] = {0};
        for (int j = 0; j < in->shape[last]; j++)
            row[j] = *(const double *)(from + j * in->strides[last]);
        for (int j = 0; j < out->shape[last]; j++)
            *(double *)(to + j * out->strides[last]) =
                (move->has_boxes ? move_edge : move_point)(move, row, first_column + j);
    }
    return CORELANE_OK;
}

/* A stencil whose halo is the row, so that the moves of all steps share one pass. */
static corelane_status add_move(struct graph *graph, const struct maker *step,
                                const struct move *move, const struct value **place,
                                corelane_error *err) {
    struct value *value = value_copy(graph->zone, *place);
    const corelane_view **shown = zone_alloc(graph->zone, 1, sizeof(corelane_view *));
    struct maker *maker = zone_alloc(graph->zone, 1, sizeof *maker);
    if (!value || !shown || !maker)
        return fail_memory(err);
    *shown = value_view(*place);
    *maker = (struct maker){step->account, step->operation, step->title, value->name,
                            value->shown.facts.path};
    struct node *node = value->node;
    TRY(graph_add_cast(graph, CORELANE_FLOAT64, maker, &node, err));
    struct stencil_call call = {
        {sizeof call.stencil, CORELANE_FLOAT64, .run = move_rows, .context = move, .cost_ns = 5},
        {.port_count = 1, .shown = shown}};
    call.stencil.halo[node->view.ndim - 1] = node->view.shape[node->view.ndim - 1];
    corelane_view layout = node->view;
    view_set_contiguous(&layout);
    if (!(node = graph_add(graph, NODE_STENCIL, &layout, maker, &node, 1, sizeof call)))
        return fail_memory(err);
    *node->stencil = call;
    TRY(graph_add_cast(graph, (*shown)->dtype, maker, &node, err));
    value_set_node(value, node);
    *place = value;
    return CORELANE_OK;
}

static corelane_status fail_to_follow(const struct value *value, const char *reason,
                                      corelane_error *err) {
    return fail(err, CORELANE_INVALID, "'%s' cannot follow '%s' through this step, %s",
                excerpt(value->key).text, excerpt(value->image_key).text, reason);
}

static corelane_status follow(struct graph *graph, const struct call *call,
                              const struct value *image, const struct value **place,
                              corelane_error *err) {
    const corelane_view *before = value_view(call->inputs[0]), *view = value_view(*place);
    bool has_map = call->step.kind == RESULT_MAP;
    if (has_map ? map_is_identity(&call->step.map, before) : !call_changes_grid(call, image))
        return CORELANE_OK;
    if (!has_map)
        return fail_to_follow(*place, "which changes the grid without a map", err);
    struct move *move = zone_alloc(graph->zone, 1, sizeof *move);
    struct matrix matrix;
    if (!move)
        return fail_memory(err);
    move->axes = before->ndim - 1;
    move->has_boxes = value_kind(*place) == CORELANE_KIND_BOXES;
    if (value_view(image)->ndim != before->ndim ||
        !geometry_of_map(&call->step.map, before->ndim, &matrix) ||
        !matrix_invert(matrix, &move->forward))
        return fail_to_follow(*place, "whose map changes the axes or has no inverse", err);
    if (corelane_view_count(view) == 0)
        return CORELANE_OK;
    int64_t width = move->has_boxes ? 2 * move->axes : move->axes;
    if (view->ndim == 0 || view->shape[view->ndim - 1] != width || move->axes > SPATIAL_MAX_AXES)
        return fail_to_follow(*place, "since an earlier step changed its shape", err);
    return add_move(graph, call->maker, move, place, err);
}

corelane_status follow_image(struct graph *graph, const struct call *call,
                             const struct value *image, const struct value **values, size_t count,
                             corelane_error *err) {
    for (size_t i = 0; i < count; i++)
        if (value_follows(values[i], image))
            TRY(follow(graph, call, image, &values[i], err));
    return CORELANE_OK;
}

corelane_status follow_check_replacement(const struct sample *sample, const struct value *value,
                                         corelane_error *err) {
    for (size_t i = 0; i < sample->count; i++)
        if (value_follows(sample->values[i], value) &&
            !grids_agree(sample_find(sample, value->key), value))
            return fail_to_follow(sample->values[i], "which replaces that with another grid", err);
    return CORELANE_OK;
}
