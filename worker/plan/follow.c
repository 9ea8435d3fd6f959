#include "worker/plan/follow.h"

#include "worker/plan/geometry.h"
#include "worker/plan/grids.h"

struct move {
    struct matrix forward; /* from an index of the image before the step to one after it */
    int axes;
};

static corelane_status move_points(const corelane_work *work, corelane_error *err) {
    (void)err;
    const struct move *move = work->context;
    const double *in = work->inputs[0]->data;
    double *out = work->outputs[0]->data;
    for (int64_t at = 0; at < corelane_view_count(work->inputs[0]); at += move->axes) {
        for (int i = 0; i < move->axes; i++) {
            out[at + i] = move->forward.at[i][3];
            for (int j = 0; j < move->axes; j++)
                out[at + i] +=
                    move->forward.at[i][j] == 0 ? 0 : move->forward.at[i][j] * in[at + j];
        }
    }
    return CORELANE_OK;
}

/* Element j lies between the edges j and j + 1. A box that is turned gives the box around it. */
static corelane_status move_boxes(const corelane_work *work, corelane_error *err) {
    (void)err;
    const struct move *move = work->context;
    const double *in = work->inputs[0]->data;
    double *out = work->outputs[0]->data;
    for (int64_t at = 0, axes = move->axes; at < corelane_view_count(work->inputs[0]);
         at += 2 * axes) {
        for (int i = 0; i < axes; i++) {
            double low = move->forward.at[i][3] + 0.5, high = low;
            for (int j = 0; j < axes; j++) {
                double factor = move->forward.at[i][j];
                low += factor == 0 ? 0 : factor * (in[at + j + (factor < 0 ? axes : 0)] - 0.5);
                high += factor == 0 ? 0 : factor * (in[at + j + (factor < 0 ? 0 : axes)] - 0.5);
            }
            out[at + i] = low;
            out[at + axes + i] = high;
        }
    }
    return CORELANE_OK;
}

static corelane_status add_move(struct graph *graph, const struct maker *maker,
                                const struct move *move, const struct value **place,
                                corelane_error *err) {
    struct value *value = value_copy(graph->zone, *place);
    const corelane_view **shown = zone_alloc(graph->zone, 1, sizeof(corelane_view *));
    if (!value || !shown)
        return fail_memory(err);
    *shown = value_view(*place);
    struct node *node = value->node;
    TRY(graph_add_cast(graph, CORELANE_FLOAT64, maker, &node, err));
    TRY(graph_add_contiguous(graph, maker, &node, err));
    struct whole_call *added,
        call = {{sizeof call.whole,
                 value_kind(value) == CORELANE_KIND_POINTS ? move_points : move_boxes, move,
                 .extent = 1},
                {.port_count = 1, .shown = shown}};
    corelane_view layout = node->view;
    view_set_contiguous(&layout);
    TRY(graph_add_whole(graph, &call, &layout, 1, &node, 1, maker, &added, err));
    node = added->outputs[0];
    TRY(graph_add_cast(graph, (*shown)->dtype, maker, &node, err));
    value_set_node(value, node);
    *place = value;
    return CORELANE_OK;
}

static bool follows(const struct value *value, const struct value *image) {
    return value->image_key && strcmp(value->image_key, image->key) == 0;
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
    if (value_view(image)->ndim != before->ndim ||
        !geometry_of_map(&call->step.map, before->ndim, &matrix) ||
        !matrix_invert(matrix, &move->forward))
        return fail_to_follow(*place, "whose map changes the axes or has no inverse", err);
    if (corelane_view_count(view) == 0)
        return CORELANE_OK;
    int64_t width = value_kind(*place) == CORELANE_KIND_POINTS ? move->axes : 2 * move->axes;
    if (view->ndim == 0 || view->shape[view->ndim - 1] != width || move->axes > SPATIAL_MAX_AXES)
        return fail_to_follow(*place, "since an earlier step changed its shape", err);
    return add_move(graph, call->maker, move, place, err);
}

corelane_status follow_image(struct graph *graph, const struct call *call,
                             const struct value *image, const struct value **values, size_t count,
                             corelane_error *err) {
    for (size_t i = 0; i < count; i++)
        if (follows(values[i], image))
            TRY(follow(graph, call, image, &values[i], err));
    return CORELANE_OK;
}

corelane_status follow_check_replacement(const struct sample *sample, const struct value *value,
                                         corelane_error *err) {
    for (size_t i = 0; i < sample->count; i++)
        if (follows(sample->values[i], value) &&
            !grids_agree(sample_find(sample, value->key), value))
            return fail_to_follow(sample->values[i], "which replaces that with another grid", err);
    return CORELANE_OK;
}
