#include "worker/plan/results.h"

#include "kernels/pointwise/stage.h"
#include "worker/plan/geometry.h"
#include "worker/plan/lazy.h"

/* A step that says nothing leaves the kind as it is. */
static void take_kind(struct value *value, corelane_kind kind) {
    if (!kind || value_view(value)->is_label == (kind == CORELANE_KIND_LABEL))
        return;
    value->changes |= kind == CORELANE_KIND_LABEL ? CHANGE_CONTENT : CHANGE_VALUES;
    value_set_label(value, kind == CORELANE_KIND_LABEL);
}

/* For any result but a map. */
static void take_node(struct value *value, const struct call *call, struct node *node) {
    const corelane_view *in = call->ports[0];
    value->lazy = node == value->node ? value->lazy : NULL;
    value_set_node(value, node);
    if (!in || call_changes_grid(call, value))
        geometry_lose_way(value, call->maker->operation);
    if (!in || in->shape[0] != node->view.shape[0]) {
        value->changes |= CHANGE_CHANNELS;
        value->shown.facts.valid.begin[0] = 0;
        value->shown.facts.valid.end[0] = node->view.shape[0];
    }
}

static corelane_status take_map(struct graph *graph, const struct call *call, struct value *value,
                                corelane_error *err) {
    TRY(lazy_lower_map(graph, call, value, err));
    geometry_follow_map(value, call->inputs[0], &call->step.map, call->maker->operation);
    take_kind(value, filter_blends(call->step.map.filter) ? CORELANE_KIND_IMAGE : 0);
    const corelane_view *model = call->step.map.back_to;
    return model ? geometry_go_back(graph->zone, value, value_of_view(model), err) : CORELANE_OK;
}

/* Repeats each of the two nodes to the shape that they have together. */
static corelane_status broadcast(struct graph *graph, const struct maker *maker,
                                 struct node *nodes[2], corelane_error *err) {
    const corelane_view *a = &nodes[0]->view, *b = &nodes[1]->view;
    if (view_same_shape(a, b))
        return CORELANE_OK;
    int ndim = a->ndim > b->ndim ? a->ndim : b->ndim;
    int64_t shape[CORELANE_MAX_DIMS];
    for (int back = 1; back <= ndim; back++) {
        int64_t from_a = back <= a->ndim ? a->shape[a->ndim - back] : 1;
        int64_t from_b = back <= b->ndim ? b->shape[b->ndim - back] : 1;
        if (from_a != from_b && from_a != 1 && from_b != 1)
            return fail(err, CORELANE_INVALID, "shapes %s and %s do not broadcast",
                        shape_text(a->ndim, a->shape).text, shape_text(b->ndim, b->shape).text);
        shape[ndim - back] = from_a == 1 ? from_b : from_a;
    }
    for (int i = 0; i < 2; i++) {
        struct index_map map = index_map_broadcast(&nodes[i]->view, ndim, shape);
        TRY(graph_add_strides(graph, &map, ndim, shape, maker, &nodes[i], err));
    }
    return CORELANE_OK;
}

static corelane_status take_stage(struct graph *graph, const struct call *call, struct value *value,
                                  corelane_error *err) {
    const corelane_stage *stage = &call->step.stage;
    struct node *nodes[] = {value->node,
                            stage->operand ? value_of_view(stage->operand)->node : NULL};
    if (stage->operand)
        TRY(broadcast(graph, call->maker, nodes, err));
    TRY(graph_add_stage(graph, stage, nodes[1], call->maker, &nodes[0], err));
    take_node(value, call, nodes[0]);
    take_kind(value, stage->kind);
    value->changes |= stage->row ? CHANGE_VALUES : 0;
    return CORELANE_OK;
}

static void list_nodes(const struct call *call, struct node **nodes) {
    for (int i = 0; i < call->input_count; i++)
        nodes[i] = call->inputs[i]->node;
}

static corelane_status add_stage_with(struct graph *graph, const struct call *call,
                                      enum stage_code code, const double *constant,
                                      struct node *operand, struct node **node,
                                      corelane_error *err) {
    corelane_dtype dtype = call->step.where_dtype;
    corelane_stage stage =
        stage_make(code, dtype, dtype == CORELANE_FLOAT16 ? CORELANE_FLOAT32 : dtype);
    stage.dtype = dtype;
    stage.operand = &operand->view;
    stage.constants = constant;
    stage.constant_count = constant != NULL;
    struct node *nodes[] = {*node, operand};
    TRY(broadcast(graph, call->maker, nodes, err));
    *node = nodes[0];
    return graph_add_stage(graph, &stage, nodes[1], call->maker, node, err);
}

/* A stage has only one operand. So each side is zeroed where the other is chosen, and they are
 * added. */
static corelane_status take_where(struct graph *graph, const struct call *call, struct value *value,
                                  corelane_error *err) {
    static const double truths[] = {1, 0};
    struct node *condition = value->node, *sides[] = {call->inputs[1]->node, call->inputs[2]->node};
    TRY(graph_add_cast(graph, CORELANE_BOOL, call->maker, &condition, err));
    for (int i = 0; i < 2; i++)
        TRY(add_stage_with(graph, call, STAGE_KEEP_IF, &truths[i], condition, &sides[i], err));
    TRY(add_stage_with(graph, call, STAGE_ADD, NULL, sides[1], &sides[0], err));
    take_node(value, call, sides[0]);
    const corelane_view *x = call->ports[1], *y = call->ports[2];
    bool is_label = (x->is_label || y->is_label) && (x->is_label || x->ndim == 0) &&
                    (y->is_label || y->ndim == 0);
    take_kind(value, is_label ? CORELANE_KIND_LABEL : CORELANE_KIND_IMAGE);
    value->changes |= CHANGE_VALUES | CHANGE_CONTENT;
    return CORELANE_OK;
}

static corelane_status insert_axis(struct graph *graph, int place, const struct maker *maker,
                                   struct node **node, corelane_error *err) {
    corelane_view view = (*node)->view;
    struct index_map map = index_map_identity(view.ndim);
    for (int axis = place; axis < view.ndim; axis++)
        map.axes[axis]++;
    view_insert_axis(&view, place);
    return graph_add_strides(graph, &map, view.ndim, view.shape, maker, node, err);
}

/* The result is a label only if every input is. */
static corelane_status take_join(struct graph *graph, const struct call *call, struct value *value,
                                 corelane_error *err) {
    struct node *inputs[COUNT_OF(call->inputs)], *node;
    list_nodes(call, inputs);
    for (int i = 0; call->step.join.is_new_axis && i < call->input_count; i++)
        TRY(insert_axis(graph, call->step.join.axis, call->maker, &inputs[i], err));
    value->shown.view.has_affine &= !call->step.join.is_new_axis;
    TRY(graph_add_join(graph, inputs, call->arguments.port_count, call->step.join.axis,
                       call->step.join.dtype, call->maker, &node, err));
    take_node(value, call, node);
    for (int i = 1; i < call->arguments.port_count; i++) {
        take_kind(value, call->ports[i]->is_label ? 0 : CORELANE_KIND_IMAGE);
        value->changes |= CHANGE_VALUES | CHANGE_CONTENT;
    }
    return CORELANE_OK;
}

static corelane_status take_stencil(struct graph *graph, const struct call *call,
                                    struct value *value, corelane_error *err) {
    const corelane_stencil *stencil = &call->step.stencil;
    struct node *inputs[COUNT_OF(call->inputs)], *node;
    list_nodes(call, inputs);
    TRY(graph_add_stencil_call(graph, &(struct stencil_call){*stencil, call->arguments}, inputs,
                               call->maker, &node, err));
    take_node(value, call, node);
    take_kind(value, stencil->kind);
    value->changes |= CHANGE_VALUES | (stencil->channels > 0 ? CHANGE_CHANNELS : 0);
    return CORELANE_OK;
}

static corelane_status take_whole(struct graph *graph, const struct call *call,
                                  struct value **values, corelane_error *err) {
    struct node *inputs[COUNT_OF(call->inputs)];
    struct whole_call *added;
    int count = call->written->output_count;
    list_nodes(call, inputs);
    struct whole_call whole = {call->step.whole, call->arguments};
    int input_count = call->input_count;
    if (whole.whole.reads_no_input)
        input_count = whole.arguments.port_count = whole.arguments.count = 0;
    TRY(graph_add_whole(graph, &whole, call->step.outputs, count, inputs, input_count, call->maker,
                        &added, err));
    for (int port = 0; port < count; port++) {
        struct value *value = values[port];
        if (!value)
            continue;
        take_kind(value,
                  call->step.outputs[port].is_label ? CORELANE_KIND_LABEL : CORELANE_KIND_IMAGE);
        view_copy_marks(&value->shown.view, &call->step.outputs[port]);
        take_node(value, call, added->outputs[port]);
        value->changes |=
            CHANGE_VALUES | (call->written->kind == CORELANE_OP_OPERANDS ? CHANGE_CONTENT : 0);
    }
    return CORELANE_OK;
}

/* `values` start as copies of the first input, one for each output that is wanted. */
static corelane_status take_results(struct graph *graph, const struct call *call,
                                    struct value **values, corelane_error *err) {
    switch (call->step.kind) {
    case RESULT_MAP:
        return take_map(graph, call, values[0], err);
    case RESULT_STAGE:
        return take_stage(graph, call, values[0], err);
    case RESULT_STENCIL:
        return take_stencil(graph, call, values[0], err);
    case RESULT_WHERE:
        return take_where(graph, call, values[0], err);
    case RESULT_JOIN:
        return take_join(graph, call, values[0], err);
    case RESULT_WHOLE:
        return take_whole(graph, call, values, err);
    default:
        return CORELANE_OK;
    }
}

static struct value *start_result(msgpack_zone *zone, const struct value *first) {
    struct value *value = zone_alloc(zone, 1, sizeof *value);
    if (value && first)
        *value = *first;
    else if (value)
        value_start_history(value);
    if (value)
        value->attachment = (struct span){0};
    return value;
}

corelane_status result_of_key(struct graph *graph, const struct call *call, struct value **result,
                              corelane_error *err) {
    if (!(*result = start_result(graph->zone, call->inputs[0])))
        return fail_memory(err);
    return take_results(graph, call, result, err);
}

static bool has_other_key(const struct sample *sample, const char *key) {
    for (size_t i = 0; i < sample->count; i++)
        if (!sample->values[i]->is_hidden && strcmp(sample->values[i]->key, key) != 0)
            return true;
    return false;
}

/* What is made of no image is plain, unless it takes the place of its first operand. */
static void decide_kind(struct value *value, const struct call *call, const struct sample *sample) {
    bool has_image = call->arguments.port_count == 0;
    for (int i = 0; i < call->arguments.port_count; i++)
        has_image |= value_is_image_or_label(call->inputs[i]);
    if (!has_image && strcmp(value->key, call->inputs[0]->key) == 0)
        return;
    bool is_plain =
        !has_image || (value_view(value)->ndim == 0 && has_other_key(sample, value->key));
    value->shown.facts.kind = is_plain ? CORELANE_KIND_PLAIN : CORELANE_KIND_IMAGE;
    value->image_key = NULL;
    value->is_undeclared &= !has_image;
    value->is_doubtful = false;
    value_set_label(value, value_view(value)->is_label);
}

corelane_status results_of_operands(struct graph *graph, const struct call *call,
                                    const struct sample *sample, struct value **results,
                                    corelane_error *err) {
    const struct step *step = call->written;
    const struct value *first = call->inputs[0];
    if (call->step.base.continues && step->output_count != 1)
        return fail(err, CORELANE_INVALID, "its plan went on, though it has several outputs");
    for (int port = 0; port < step->output_count; port++) {
        const char *key = step->output_keys[port];
        if (key && call->step.kind != RESULT_WHOLE && (port > 0 || !first))
            return fail(err, CORELANE_INVALID, "its plan left an output undeclared");
        if (!(results[port] = key ? start_result(graph->zone, first) : NULL)) {
            if (key)
                return fail_memory(err);
            continue;
        }
        results[port]->key = key;
        results[port]->name = !first || first->name ? key : NULL;
        results[port]->is_hidden = false;
    }
    if (call->step.kind != RESULT_WHOLE && (step->output_count < 1 || !results[0]))
        return CORELANE_OK; /* its only output is optional, and not wanted */
    TRY(take_results(graph, call, results, err));
    for (int port = 0; port < step->output_count; port++)
        if (results[port])
            decide_kind(results[port], call, sample);
    return CORELANE_OK;
}

corelane_status results_add_keys(struct graph *graph, const struct call *call,
                                 struct sample *sample, corelane_error *err) {
    for (int i = 0; i < call->step.added_count; i++) {
        const struct added_key *added = &call->step.added[i];
        struct value *value;
        corelane_view vector;
        TRY(corelane_view_init(&vector, added->numbers, CORELANE_INT64, 1, &added->count, err));
        TRY(value_of_memory(graph, &vector, call->maker, &value, err));
        value->key = value->name = added->key;
        value->shown.view.is_label = true; /* so that a later pipeline leaves it alone too */
        value->has_provenance = true;
        TRY(sample_put(sample, graph->zone, value, err));
    }
    return CORELANE_OK;
}
