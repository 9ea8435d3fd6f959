#include "worker/plan/lazy.h"

#include "worker/plan/geometry.h"
#include "worker/plan/lower.h"

/* Whether all of a stretch's output lies in the stretched input. */
static bool stretch_covers(const corelane_map *map) {
    for (int axis = 1; axis < map->ndim; axis++)
        if (map->shifts[axis] < 0 || map->shifts[axis] + map->shape[axis] > map->stretched[axis])
            return false;
    return true;
}

/* Padding, blurs, wide filters and displacements are more than a position, so they end a run. */
static bool is_only_positions(const corelane_map *map, const corelane_view *in) {
    if (map->ndim != in->ndim || in->ndim < 2 || in->ndim > SPATIAL_MAX_AXES + 1 ||
        map->shape[0] != in->shape[0] || map->matrix[0][0] != 1 || map->offset[0] != 0)
        return false;
    if (map->filter == CORELANE_FILTER_NONE)
        return !map_pads(map, in->ndim);
    for (int axis = 1; axis < map->ndim; axis++)
        if (map->sigmas[axis] > 0)
            return false;
    return !map->antialias && !map->rounding && !map->is_draft && !map->displace &&
           (map->edge <= CORELANE_EDGE_SYMMETRIC || !map_is_stretch(map) || stretch_covers(map));
}

/* A stretch with a wide filter keeps it, unless that would be a second resampling. */
static bool must_merge(const corelane_map *map, const struct lazy_run *before) {
    if (!map_is_stretch(map) || (before && before->has_resampled))
        return before != NULL;
    bool samples_points =
        map->filter == CORELANE_FILTER_LINEAR || map->filter == CORELANE_FILTER_NEAREST_EXACT;
    return samples_points && (before || !stretch_covers(map));
}

/* The last resampling's filter, edge and type hold for all. */
static corelane_status lower_merged(struct graph *graph, const corelane_map *last,
                                    const struct lazy_run *run, struct node **node,
                                    corelane_error *err) {
    corelane_map map = {
        sizeof map,
        last->dtype,
        last->ndim,
        .matrix = {{1}},
        .filter = !map_is_stretch(last)         ? last->filter
                  : filter_blends(last->filter) ? CORELANE_FILTER_LINEAR
                                                : CORELANE_FILTER_NEAREST,
        .edge = map_is_stretch(last) && stretch_covers(last) ? CORELANE_EDGE_REPLICATE : last->edge,
        .window = box_whole(&run->start->view)};
    memcpy(map.shape, last->shape, sizeof map.shape);
    for (int i = 1; i < map.ndim; i++) {
        map.offset[i] = run->to_start.at[i - 1][3];
        for (int j = 1; j < map.ndim; j++)
            map.matrix[i][j] = run->to_start.at[i - 1][j - 1];
    }
    *node = run->start;
    return lower_map(graph, &map, run->maker, node, err);
}

corelane_status lazy_lower_map(struct graph *graph, const struct call *call, struct value *out,
                               corelane_error *err) {
    const corelane_map *map = &call->step.map;
    const struct value *in = call->inputs[0];
    size_t number = call->written->lazy_run;
    const struct lazy_run *before = in->lazy && in->lazy->number == number ? in->lazy : NULL;
    struct node *node = in->node;
    struct matrix matrix;
    TRY(lower_map(graph, map, call->maker, &node, err));
    out->lazy = NULL;
    if (number && is_only_positions(map, value_view(in)) &&
        geometry_of_map(map, map->ndim, &matrix)) {
        struct lazy_run *run = zone_alloc(graph->zone, 1, sizeof *run);
        struct maker *maker = zone_alloc(graph->zone, 1, sizeof *maker);
        if (!run || !maker)
            return fail_memory(err);
        bool resamples =
            map->filter != CORELANE_FILTER_NONE && !map_is_identity(map, value_view(in));
        *maker = *call->maker;
        *run = (struct lazy_run){number, in->node, matrix, resamples, maker};
        out->lazy = run;
        if (before) {
            maker->merged = before->maker;
            *run =
                (struct lazy_run){number, before->start, matrix_product(before->to_start, matrix),
                                  resamples || before->has_resampled, maker};
        }
        if (resamples && must_merge(map, before))
            TRY(lower_merged(graph, map, run, &node, err));
    }
    value_set_node(out, node);
    return CORELANE_OK;
}
