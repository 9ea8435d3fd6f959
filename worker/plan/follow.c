#include "worker/plan/follow.h"

#include "kernels/spatial/move.h"
#include "worker/plan/geometry.h"
#include "worker/plan/grids.h"

static corelane_status add_move(struct graph *graph, const struct maker *step,
                                const struct move *move, const struct value **place,
                                corelane_error *err) {
    struct value *value = value_copy(graph->zone, *place);
    struct maker *maker = zone_alloc(graph->zone, 1, sizeof *maker);
    if (!value || !maker)
        return fail_memory(err);
    *maker = (struct maker){step->account, step->operation, step->title, value->name,
                            value->shown.facts.path};
    struct node *node = value->node;
    TRY(graph_add_cast(graph, CORELANE_FLOAT64, maker, &node, err));
    corelane_stencil stencil = move_stencil(move, &node->view);
    TRY(graph_add_stencil(graph, &stencil, maker, &node, err));
    TRY(graph_add_cast(graph, value_view(*place)->dtype, maker, &node, err));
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
    if (call->step.map.displace)
        return fail_to_follow(*place, "which bends the grid", err);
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
