#include "worker/plan/lower.h"

#include <math.h>

#include "kernels/layout/statistic.h"
#include "kernels/pointwise/stage.h"
#include "worker/plan/draft.h"
#include "worker/plan/separate.h"

#define MAP_MAX_VALUE 1e12

struct lowering {
    struct graph *graph;
    const corelane_map *map;
    const struct maker *maker;
    struct node *node;
};

static corelane_status refuse(corelane_error *err, const char *fault) {
    return fail(err, CORELANE_INVALID, "its plan gave a map %s", fault);
}

static corelane_status check_values(const corelane_map *map, int in_ndim, corelane_error *err) {
    for (int i = 0; i < in_ndim; i++) {
        for (int j = 0; j <= map->ndim; j++) {
            double value = j < map->ndim ? map->matrix[i][j] : map->offset[i];
            if (!(fabs(value) <= MAP_MAX_VALUE))
                return fail(err, CORELANE_INVALID,
                            "the map between the grids holds %g, but the limit is %g", value,
                            MAP_MAX_VALUE);
        }
    }
    return CORELANE_OK;
}

static corelane_status crop_to_window(struct lowering *it, corelane_error *err) {
    const corelane_box *window = &it->map->window;
    int ndim = it->node->view.ndim;
    int64_t shape[CORELANE_MAX_DIMS];
    for (int axis = 0; axis < ndim; axis++)
        shape[axis] = box_length(window, axis);
    struct index_map crop = index_map_of_box(window, ndim);
    return graph_add_strides(it->graph, &crop, ndim, shape, it->maker, &it->node, err);
}

/* ---- Maps that only move elements ---- */

/* Returns false if a position is no whole number, or follows several axes. */
static bool find_index_map(const corelane_map *map, int in_ndim, struct index_map *indices) {
    *indices = (struct index_map){in_ndim};
    for (int i = 0; i < in_ndim; i++) {
        indices->starts[i] = (int64_t)map->offset[i];
        if ((double)indices->starts[i] != map->offset[i])
            return false;
        for (int j = 0; j < map->ndim; j++) {
            double step = map->matrix[i][j];
            if (step == 0)
                continue;
            if (indices->steps[i] != 0 || step != rint(step) ||
                fabs(step) * (double)map->shape[j] > (double)VIEW_MAX_BYTES)
                return false;
            indices->axes[i] = j;
            indices->steps[i] = (int64_t)step;
        }
    }
    return true;
}

static bool is_empty(const corelane_map *map) {
    for (int axis = 0; axis < map->ndim; axis++)
        if (map->shape[axis] == 0)
            return true;
    return false;
}

bool map_pads(const corelane_map *map, int in_ndim) {
    struct index_map indices;
    corelane_box reach;
    if (is_empty(map) || !find_index_map(map, in_ndim, &indices))
        return false;
    index_map_reach(&indices, map->shape, &reach);
    return !box_contains(&map->window, &reach, in_ndim);
}

/* The node is `window` with padding around it, which the map's statistic then replaces. */
static corelane_status add_statistics(struct lowering *it, const int64_t *front,
                                      corelane_error *err) {
    for (int axis = 0; axis < it->node->view.ndim; axis++) {
        int64_t length = box_length(&it->map->window, axis);
        if (length == it->node->view.shape[axis])
            continue;
        struct statistic *statistic = zone_alloc(it->graph->zone, 1, sizeof *statistic);
        if (!statistic)
            return fail_memory(err);
        *statistic = (struct statistic){it->map->edge, axis, front[axis], front[axis] + length};
        corelane_stencil stencil = statistic_stencil(statistic, &it->node->view);
        TRY(graph_add_stencil(it->graph, &stencil, it->maker, &it->node, err));
    }
    return CORELANE_OK;
}

/* Pads the window to the box that `indices` reach, and makes those count from that box's start. */
static corelane_status add_padding(struct lowering *it, struct index_map *indices,
                                   corelane_error *err) {
    const corelane_map *map = it->map;
    const corelane_view *in = &it->node->view;
    if (box_count(&map->window, in->ndim) == 0 && map->edge != CORELANE_EDGE_CONSTANT)
        return fail(err, CORELANE_INVALID, "an empty input of shape %s has no values to repeat",
                    shape_text(in->ndim, in->shape).text);
    TRY(crop_to_window(it, err));
    TRY(graph_add_cast(it->graph, map->dtype, it->maker, &it->node, err));
    corelane_box reach;
    corelane_view layout = it->node->view;
    bool measures = edge_is_statistic(map->edge);
    struct pad pad = {.edge = measures ? CORELANE_EDGE_CONSTANT : map->edge};
    index_map_reach(indices, map->shape, &reach);
    if (measures)
        box_include(&reach, &map->window, layout.ndim);
    for (int axis = 0; axis < layout.ndim; axis++) {
        layout.shape[axis] = box_length(&reach, axis);
        pad.front[axis] = map->window.begin[axis] - reach.begin[axis];
        indices->starts[axis] -= reach.begin[axis];
    }
    TRY(layout_check_size(&layout, err));
    view_set_strides_like(&layout, &it->node->view);
    cast_row(CORELANE_FLOAT64, &map->edge_value, map->dtype, &pad.constant, 1);
    if (!(it->node = graph_add(it->graph, NODE_PAD, &layout, it->maker, &it->node, 1, sizeof pad)))
        return fail_memory(err);
    *it->node->pad = pad;
    return measures ? add_statistics(it, pad.front, err) : CORELANE_OK;
}

static corelane_status lower_moves(struct lowering *it, corelane_error *err) {
    const corelane_map *map = it->map;
    struct index_map indices;
    if (!find_index_map(map, it->node->view.ndim, &indices))
        return refuse(err, "that needs a filter, since it does not go from element to element");
    if (map->displace || map->edge == CORELANE_EDGE_CUT ||
        (edge_is_statistic(map->edge) && it->node->view.ndim < 2))
        return refuse(err, "whose edge or displacements need a filter, or more axes");
    if (map_pads(map, it->node->view.ndim))
        TRY(add_padding(it, &indices, err));
    TRY(graph_add_strides(it->graph, &indices, map->ndim, map->shape, it->maker, &it->node, err));
    return graph_add_cast(it->graph, map->dtype, it->maker, &it->node, err);
}

/* ---- Maps with a filter ---- */

static corelane_status check_sampled(const corelane_map *map, const corelane_view *in,
                                     corelane_error *err) {
    bool keeps_channels = map->ndim == in->ndim && map->shape[0] == in->shape[0] &&
                          map->offset[0] == 0 && map->matrix[0][0] == 1;
    for (int axis = 1; keeps_channels && axis < in->ndim; axis++)
        keeps_channels = map->matrix[0][axis] == 0 && map->matrix[axis][0] == 0;
    if (!keeps_channels)
        return refuse(err, "with a filter that changes the channels or the number of axes");
    TRY(spatial_check_input(in, err));
    bool is_stretch = map_is_stretch(map);
    for (int axis = 1; axis < in->ndim; axis++)
        if (map->shape[axis] < 1 || map->shape[axis] > AXIS_MAX_LENGTH ||
            (map->stretched[axis] > 0) != is_stretch || map->stretched[axis] > AXIS_MAX_LENGTH ||
            !(map->sigmas[axis] >= 0 && map->sigmas[axis] <= SIGMA_MAX) ||
            !(map->max_displacements[axis] >= 0))
            return refuse(err, "with a length, a sigma or a displacement out of range, or that "
                               "stretches only some axes");
    bool is_cut = map->edge == CORELANE_EDGE_CUT;
    bool is_pillows = filter_is_pillows(map->filter);
    bool stretches = is_pillows ? map->rounding == CORELANE_ROUNDING_PILLOW && map->antialias
                                : map->filter <= CORELANE_FILTER_AREA;
    bool fits = is_stretch ? stretches && !is_cut && !map->displace
                           : map->filter != CORELANE_FILTER_AREA && !is_pillows &&
                                 (map->edge <= CORELANE_EDGE_REFLECT || is_cut);
    if (map->edge_value != 0 || !fits)
        return refuse(err, "whose filter and edge do not go together");
    return CORELANE_OK;
}

static void describe_stretch(const corelane_map *map, const corelane_view *in,
                             struct resampling *resampling) {
    resampling_init(resampling, in, map->dtype);
    resampling->rounding = map->rounding;
    for (int axis = 1; axis < in->ndim; axis++)
        resampling->maps[axis - 1] = (struct axis_map){.in_length = in->shape[axis],
                                                       .out_length = map->shape[axis],
                                                       .filter = map->filter,
                                                       .edge = map->edge,
                                                       .scaled_length = map->stretched[axis],
                                                       .shift = map->shifts[axis],
                                                       .align_corners = map->align_corners,
                                                       .antialias = map->antialias,
                                                       .sigma = map->sigmas[axis]};
}

static struct warp describe_warp(const corelane_map *map) {
    bool is_cut = map->edge == CORELANE_EDGE_CUT;
    struct warp warp = {
        matrix_identity(),
        .filter =
            map->filter == CORELANE_FILTER_NEAREST_EXACT ? CORELANE_FILTER_NEAREST : map->filter,
        .edge = is_cut ? CORELANE_EDGE_REFLECT : map->edge, .dtype = map->dtype, .is_cut = is_cut};
    if (map->displace)
        warp.bend = (struct bend){map->displace, map->context, .scratch_bytes = map->scratch_bytes,
                                  .cost_ns = map->cost_ns};
    for (int i = 1; i < map->ndim; i++) {
        warp.shape[i - 1] = map->shape[i];
        warp.kept[i - 1].end = box_length(&map->window, i);
        warp.bend.limits[i - 1] = map->displace ? map->max_displacements[i] : 0;
        warp.map.at[i - 1][3] = map->offset[i] - (double)map->window.begin[i];
        for (int j = 1; j < map->ndim; j++)
            warp.map.at[i - 1][j - 1] = map->matrix[i][j];
    }
    return warp;
}

/* Every filter gives the elements themselves on a grid that is only shifted, flipped or turned. */
static bool only_renumbers(const corelane_map *map) {
    struct index_map indices;
    if (map_is_stretch(map) || map->displace || map->edge == CORELANE_EDGE_CUT ||
        (filter_blends(map->filter) && map->dtype != CORELANE_FLOAT32) ||
        !find_index_map(map, map->ndim, &indices))
        return false;
    for (int axis = 1; axis < map->ndim; axis++)
        if (indices.steps[axis] * indices.steps[axis] != 1)
            return false;
    return true;
}

/* A warp that has zeros beyond its input needs no padding of zeros to be written out for it. */
static void read_through_padding(struct lowering *it, struct warp *warp) {
    const struct node *node = it->node;
    if (warp->edge != CORELANE_EDGE_CONSTANT || node->kind != NODE_PAD ||
        node->pad->edge != CORELANE_EDGE_CONSTANT || node->pad->constant != 0)
        return;
    const corelane_view *in = &node->inputs[0]->view;
    if (in->shape[0] != node->view.shape[0] || corelane_view_count(in) == 0)
        return;
    for (int axis = 0; axis < in->ndim; axis++)
        if (node->pad->front[axis] < 0 ||
            node->pad->front[axis] + in->shape[axis] > node->view.shape[axis])
            return;
    for (int axis = 1; axis < in->ndim; axis++)
        warp->map.at[axis - 1][3] -= (double)node->pad->front[axis];
    it->node = node->inputs[0];
}

/* A cast truncates or wraps where a blend rounds and saturates, so it cannot always stand in for
 * one. */
static bool is_only_a_cast(const struct resampling *resampling, const corelane_view *in,
                           corelane_filter filter) {
    for (int i = 0; i < in->ndim - 1; i++)
        if (resampling->sources[i] != i || resampling->shears[i] != 0 ||
            !axis_map_is_identity(&resampling->maps[i]))
            return false;
    return !filter_blends(filter) || dtype_is_float(resampling->dtype) ||
           resampling->dtype == in->dtype;
}

static corelane_status add_sampler(struct lowering *it, enum node_kind kind,
                                   const corelane_view *layout, const void *details, size_t bytes,
                                   corelane_error *err) {
    if (!(it->node = graph_add(it->graph, kind, layout, it->maker, &it->node, 1, bytes)))
        return fail_memory(err);
    memcpy(it->node->details, details, bytes);
    return CORELANE_OK;
}

static corelane_status add_resampling(struct lowering *it, const struct resampling *resampling,
                                      corelane_error *err) {
    if (is_only_a_cast(resampling, &it->node->view, it->map->filter))
        return graph_add_cast(it->graph, resampling->dtype, it->maker, &it->node, err);
    struct resampler resampler;
    corelane_view layout;
    TRY(resampler_plan(&resampler, resampling, &it->node->view, &layout, err));
    return add_sampler(it, NODE_RESAMPLE, &layout, &resampler, sizeof resampler, err);
}

static corelane_status lower_positions(struct lowering *it, corelane_error *err) {
    struct warp warp = describe_warp(it->map);
    struct resampling resampling;
    read_through_padding(it, &warp);
    if (warp_separate(&warp, &it->node->view, &resampling))
        return add_resampling(it, &resampling, err);
    if (filter_is_interpolant(warp.filter)) {
        TRY(warp_prepare_interpolant(&warp, &it->node->view, &resampling, err));
        TRY(add_resampling(it, &resampling, err));
    }
    struct warper warper;
    corelane_view layout;
    TRY(warper_plan(&warper, &warp, &it->node->view, &layout, err));
    return add_sampler(it, NODE_WARP, &layout, &warper, sizeof warper, err);
}

/* A statistic is of the stretched values, so it pads in a map of its own. */
static corelane_status lower_stretch(struct lowering *it, corelane_error *err) {
    const corelane_map *map = it->map;
    struct resampling resampling;
    describe_stretch(map, &it->node->view, &resampling);
    if (!edge_is_statistic(map->edge))
        return add_resampling(it, &resampling, err);
    corelane_map pad = {sizeof pad,      map->dtype,        map->ndim,
                        .matrix = {{1}}, .edge = map->edge, .window = {.end = {map->shape[0]}}};
    memcpy(pad.shape, map->shape, sizeof pad.shape);
    for (int axis = 1; axis < map->ndim; axis++) {
        struct axis_map *along = &resampling.maps[axis - 1];
        int64_t front = max_i64(-along->shift, 0);
        along->shift += front;
        along->out_length = min_i64(along->out_length - front, along->scaled_length - along->shift);
        along->edge = CORELANE_EDGE_REPLICATE;
        if (along->out_length < 1)
            return refuse(err, "that keeps none of the values for its statistic");
        pad.matrix[axis][axis] = 1;
        pad.offset[axis] = (double)-front;
        pad.window.end[axis] = along->out_length;
    }
    TRY(add_resampling(it, &resampling, err));
    return lower_map(it->graph, &pad, it->maker, &it->node, err);
}

static corelane_status lower_sampling(struct lowering *it, corelane_error *err) {
    struct node *input = it->node;
    TRY(crop_to_window(it, err));
    TRY(check_sampled(it->map, &it->node->view, err));
    struct node *draft = NULL;
    if (it->map->is_draft)
        TRY(draft_of_file(it->graph, it->map, it->maker, input, &draft, err));
    if (draft) {
        it->node = draft;
        return CORELANE_OK;
    }
    if (!only_renumbers(it->map))
        return map_is_stretch(it->map) ? lower_stretch(it, err) : lower_positions(it, err);
    it->node = input;
    return lower_moves(it, err);
}

corelane_status lower_map(struct graph *graph, const corelane_map *map, const struct maker *maker,
                          struct node **node, corelane_error *err) {
    struct lowering it = {graph, map, maker, *node};
    TRY(check_values(map, it.node->view.ndim, err));
    TRY(map->filter == CORELANE_FILTER_NONE ? lower_moves(&it, err) : lower_sampling(&it, err));
    *node = it.node;
    return CORELANE_OK;
}
