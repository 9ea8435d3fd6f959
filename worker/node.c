#include "worker/node.h"

/* Pulling recurses, and visits a node once for each way to it, so this bounds both. */
#define MAX_WEIGHT 128

static int weight_as_input(const struct node *node) {
    return node->keeping == KEEP_IF_IT_PAYS ? node->weight : 1;
}

static void weigh(struct node *node) {
    node->weight = 1;
    for (int i = 0; i < node->input_count; i++)
        node->weight += weight_as_input(node->inputs[i]);
    if (node->weight <= MAX_WEIGHT)
        return;
    node->weight = 1 + node->input_count;
    for (int i = 0; i < node->input_count; i++)
        if (weight_as_input(node->inputs[i]) > 1)
            node->inputs[i]->keeping = KEEP_SOMEWHERE;
}

/* Says that something needs all of the node in memory at once. */
static void node_need_whole(struct node *node) {
    if (node->kind != NODE_MEMORY)
        node->keeping = KEEP_IN_MEMORY;
}

corelane_status layout_check_size(const corelane_view *layout, corelane_error *err) {
    corelane_view unused;
    return corelane_view_init(&unused, NULL, layout->dtype, layout->ndim, layout->shape, err);
}

struct node *graph_add(struct graph *graph, enum node_kind kind, const corelane_view *layout,
                       const struct maker *maker, struct node *const *inputs, int input_count,
                       size_t detail_bytes) {
    size_t input_bytes = (size_t)input_count * sizeof(struct node *);
    struct node *node = zone_alloc(graph->zone, 1, sizeof *node + input_bytes + detail_bytes);
    if (!node)
        return NULL;
    node->kind = kind;
    node->maker = maker;
    node->inputs = (struct node **)(node + 1);
    node->input_count = input_count;
    node->details = node->inputs + input_count;
    node->is_from_memory = kind != NODE_FILE && kind != NODE_WHOLE;
    for (int i = 0; i < input_count; i++) {
        node->inputs[i] = inputs[i];
        node->is_from_memory &= inputs[i]->is_from_memory;
    }
    corelane_box whole = box_whole(layout);
    if (kind == NODE_MEMORY)
        node->view = *layout;
    else
        view_of_box(&node->view, layout, &whole, NULL);
    weigh(node);
    node->older = graph->newest;
    node->number = graph->newest ? graph->newest->number + 1 : 0;
    return graph->newest = node;
}

corelane_status graph_add_memory(struct graph *graph, const corelane_view *view,
                                 const struct maker *maker, struct node **node,
                                 corelane_error *err) {
    *node = graph_add(graph, NODE_MEMORY, view, maker, NULL, 0, 0);
    return *node ? CORELANE_OK : fail_memory(err);
}

static corelane_status add_strides(struct graph *graph, const struct index_map *map,
                                   const corelane_view *layout, const struct maker *maker,
                                   struct node **node, corelane_error *err) {
    if (!(*node = graph_add(graph, NODE_STRIDES, layout, maker, node, 1, sizeof *map)))
        return fail_memory(err);
    *(*node)->strides = *map;
    return CORELANE_OK;
}

corelane_status graph_add_strides(struct graph *graph, const struct index_map *map, int ndim,
                                  const int64_t *shape, const struct maker *maker,
                                  struct node **node, corelane_error *err) {
    corelane_view view = (*node)->view;
    corelane_box whole = box_whole(&view);
    index_map_view(map, &whole, ndim, shape, &view);
    if (view_same_shape(&view, &(*node)->view) && index_map_is_identity(map))
        return CORELANE_OK;
    TRY(view_check(&view, err));
    if ((*node)->kind == NODE_MEMORY)
        return graph_add_memory(graph, &view, maker, node, err);
    return add_strides(graph, map, &view, maker, node, err);
}

corelane_status graph_add_contiguous(struct graph *graph, const struct maker *maker,
                                     struct node **node, corelane_error *err) {
    corelane_view layout = (*node)->view;
    if (!view_is_contiguous(&layout)) {
        view_set_contiguous(&layout);
        struct index_map same = index_map_identity(layout.ndim);
        TRY(add_strides(graph, &same, &layout, maker, node, err));
    }
    node_need_whole(*node); /* only its store is sure to have that layout */
    return CORELANE_OK;
}

corelane_status graph_add_stage(struct graph *graph, const corelane_stage *stage,
                                struct node *operand, const struct maker *maker, struct node **node,
                                corelane_error *err) {
    corelane_view layout = (*node)->view;
    if (!stage->row && stage->dtype == layout.dtype && stage->working_dtype == layout.dtype)
        return CORELANE_OK;
    layout.dtype = stage->dtype;
    view_set_strides_like(&layout, &(*node)->view);
    TRY(view_check(&layout, err));
    struct node *inputs[] = {*node, operand};
    if (!(*node =
              graph_add(graph, NODE_STAGE, &layout, maker, inputs, operand ? 2 : 1, sizeof *stage)))
        return fail_memory(err);
    *(*node)->stage = *stage;
    return CORELANE_OK;
}

corelane_status graph_add_cast(struct graph *graph, corelane_dtype dtype, const struct maker *maker,
                               struct node **node, corelane_error *err) {
    const corelane_stage cast = {sizeof cast, dtype, dtype};
    return graph_add_stage(graph, &cast, NULL, maker, node, err);
}

corelane_status graph_add_join(struct graph *graph, struct node **inputs, int count, int axis,
                               corelane_dtype dtype, const struct maker *maker, struct node **node,
                               corelane_error *err) {
    corelane_view layout = inputs[0]->view, order = layout;
    layout.dtype = dtype;
    layout.shape[axis] = 0;
    for (int i = 0; i < count; i++) {
        TRY(graph_add_cast(graph, dtype, maker, &inputs[i], err));
        layout.shape[axis] += inputs[i]->view.shape[axis];
    }
    TRY(layout_check_size(&layout, err));
    if (order.shape[axis] == 1) {
        /* The axis had no say in the order, and each input stays gapless if it is the slowest. */
        order.shape[axis] = layout.shape[axis];
        order.strides[axis] = VIEW_MAX_BYTES;
    }
    view_set_strides_like(&layout, &order);
    if (!(*node = graph_add(graph, NODE_JOIN, &layout, maker, inputs, count, sizeof axis)))
        return fail_memory(err);
    *(*node)->join_axis = axis;
    return CORELANE_OK;
}

corelane_status graph_add_stencil_call(struct graph *graph, const struct stencil_call *call,
                                       struct node *const *inputs, const struct maker *maker,
                                       struct node **node, corelane_error *err) {
    corelane_view layout = inputs[0]->view, order = layout;
    layout.dtype = call->stencil.dtype;
    layout.shape[0] = call->stencil.channels > 0 ? call->stencil.channels : layout.shape[0];
    TRY(layout_check_size(&layout, err));
    order.strides[0] = VIEW_MAX_BYTES; /* each channel is gapless */
    view_set_strides_like(&layout, &order);
    if (!(*node = graph_add(graph, NODE_STENCIL, &layout, maker, inputs, call->arguments.port_count,
                            sizeof *call)))
        return fail_memory(err);
    *(*node)->stencil = *call;
    return CORELANE_OK;
}

corelane_status graph_add_stencil(struct graph *graph, const corelane_stencil *stencil,
                                  const struct maker *maker, struct node **node,
                                  corelane_error *err) {
    const corelane_view **shown = zone_alloc(graph->zone, 1, sizeof(corelane_view *));
    if (!shown)
        return fail_memory(err);
    *shown = &(*node)->view;
    const struct stencil_call call = {*stencil, {.port_count = 1, .shown = shown}};
    return graph_add_stencil_call(graph, &call, node, maker, node, err);
}

corelane_status graph_add_whole(struct graph *graph, const struct whole_call *call,
                                const corelane_view *outputs, int output_count,
                                struct node *const *inputs, int input_count,
                                const struct maker *maker, struct whole_call **added,
                                corelane_error *err) {
    struct whole_call *shared = *added = zone_alloc(graph->zone, 1, sizeof *shared);
    if (!shared)
        return fail_memory(err);
    *shared = *call;
    for (int i = 0; i < input_count; i++)
        node_need_whole(inputs[i]);
    for (int i = 0; i < output_count; i++) {
        if (!outputs[i].dtype)
            continue;
        struct node *node =
            graph_add(graph, NODE_WHOLE, &outputs[i], maker, inputs, input_count, 0);
        if (!node)
            return fail_memory(err);
        node->whole = shared;
        node_need_whole(shared->outputs[i] = node);
    }
    return CORELANE_OK;
}

double node_cost_ns(const struct node *node, const corelane_box *box) {
    double count = (double)box_count(box, node->view.ndim);
    switch (node->kind) {
    case NODE_FILE:
        return source_plan_read(node->source, box).cost_ns;
    case NODE_PAD:
    case NODE_JOIN:
        return move_cost_ns(node->view.dtype) * count;
    case NODE_RESAMPLE:
        return resampler_cost_ns(node->resampler, box, node->view.ndim);
    case NODE_WARP:
        return warper_cost_ns(node->warper, box, node->view.ndim);
    case NODE_STAGE:
        return stage_cost_ns(node->stage) * count;
    case NODE_STENCIL:
        return node->stencil->stencil.cost_ns * count;
    case NODE_WHOLE:
        return node->whole->whole.cost_ns;
    case NODE_MEMORY:
    case NODE_STRIDES:
        break;
    }
    return 0;
}
