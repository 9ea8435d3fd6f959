#include "worker/plan/draft.h"

/* The whole factor by which the map shrinks both axes of a picture, or 0. */
static int64_t factor_of(const corelane_map *map) {
    if (map->ndim != 3 || map->filter != CORELANE_FILTER_AREA || map->stretched[1] < 1)
        return 0;
    int64_t factor = box_length(&map->window, 1) / map->stretched[1];
    for (int axis = 1; axis <= 2; axis++)
        if (factor < 2 || box_length(&map->window, axis) != factor * map->stretched[axis] ||
            map->window.begin[axis] % factor != 0 || map->shape[axis] != map->stretched[axis] ||
            map->shifts[axis] != 0 || map->sigmas[axis] != 0)
            return 0;
    return factor;
}

/* Whether it leaves the rows and columns where they are, as the step rgb does. */
static bool only_picks_channels(const struct node *node) {
    if (node->kind != NODE_STRIDES || node->strides->ndim != 3 ||
        (node->strides->axes[0] != 0 && node->strides->steps[0] != 0))
        return false;
    for (int axis = 1; axis <= 2; axis++)
        if (node->strides->axes[axis] != axis || node->strides->steps[axis] != 1 ||
            node->strides->starts[axis] != 0)
            return false;
    return true;
}

corelane_status draft_of_file(struct graph *graph, const corelane_map *map,
                              const struct maker *maker, struct node *node, struct node **draft,
                              corelane_error *err) {
    const struct node *file = only_picks_channels(node) ? node->inputs[0] : node;
    int64_t factor = factor_of(map);
    struct source *smaller = NULL;
    if (factor && file->kind == NODE_FILE && file->view.dtype == map->dtype)
        TRY(source_shrink(file->source, factor, &smaller, err));
    if (!smaller)
        return CORELANE_OK;
    if (!(*draft =
              graph_add(graph, NODE_FILE, &source_info(smaller)->view, file->maker, NULL, 0, 0)))
        return fail_memory(err);
    (*draft)->source = smaller;
    struct index_map part = file == node ? index_map_identity(3) : *node->strides;
    for (int axis = 1; axis <= 2; axis++)
        part.starts[axis] = map->window.begin[axis] / factor;
    part.starts[0] += part.steps[0] * map->window.begin[0];
    return graph_add_strides(graph, &part, 3, map->shape, maker, draft, err);
}
