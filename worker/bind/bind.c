#include "worker/bind/bind.h"

#include "worker/bind/kinds.h"
#include "worker/bind/lone.h"

static corelane_status add_source(struct job_scope *scope, const struct endpoint *input,
                                  struct value *value, corelane_error *err) {
    struct maker *maker = zone_alloc(scope->zone, 1, sizeof *maker);
    if (!maker)
        return fail_memory(err);
    *maker = input->source ? maker_of_load(value->name, value->shown.facts.path)
                           : maker_of_save(value->name, value->shown.facts.path);
    struct node *node = graph_add(&scope->graph, input->source ? NODE_FILE : NODE_MEMORY,
                                  &input->view, maker, NULL, 0, 0);
    if (!node)
        return fail_memory(err);
    if (input->source)
        node->source = input->source;
    value_set_node(value, node);
    return CORELANE_OK;
}

static corelane_status bind_input(struct job_scope *scope, const struct endpoint *input,
                                  struct value *value, struct past_kind *past,
                                  corelane_error *err) {
    bool is_keyed = !scope->program->text.is_single;
    value->key = input_key(input->ref);
    value->name = is_keyed ? value->key : NULL;
    value->has_provenance = is_keyed || input->source;
    value->shown.view = input->view;
    value_start_history(value);
    if (input->source) {
        value->shown.facts.path = input->ref->kind == REF_FILE ? input->ref->paths[0] : NULL;
        value->is_from_file = true;
        value->header = source_info(input->source)->header;
        value->shown.facts.millimetres = value->header.millimetres;
    } else if (input->provenance) {
        TRY(provenance_read(input->provenance, scope->zone, value, past, err));
    }
    return add_source(scope, input, value, err);
}

/* Positions become floats whether or not a draw moves them, so that all samples have one type. */
static corelane_status bind_follower(struct job_scope *scope, const struct sample *sample,
                                     struct value *value, corelane_error *err) {
    const char *section = value_kind(value) == CORELANE_KIND_POINTS ? "points" : "boxes";
    const corelane_view *view = value_view(value);
    const struct value *image;
    if (sample_require(sample, value->image_key, &image, err) != CORELANE_OK) {
        error_prefix(err, "%s: %s", section, excerpt(value->key).text);
        return err->status;
    }
    int axes = value_view(image)->ndim - 1,
        width = value_kind(value) == CORELANE_KIND_POINTS ? axes : 2 * axes;
    if (!value_is_image_or_label(image) || axes < 1 || axes > SPATIAL_MAX_AXES)
        return fail(err, CORELANE_INVALID,
                    "%s: '%s' follows '%s', which is no image of 1 to 3 spatial axes", section,
                    excerpt(value->key).text, excerpt(image->key).text);
    if (view->ndim == 0 || (corelane_view_count(view) > 0 && view->shape[view->ndim - 1] != width))
        return fail(err, CORELANE_INVALID,
                    "%s: '%s' has shape %s, but needs (N, %d) for the %d spatial axes of '%s'",
                    section, excerpt(value->key).text, shape_text(view->ndim, view->shape).text,
                    width, axes, excerpt(image->key).text);
    struct node *node = value->node;
    TRY(graph_add_cast(&scope->graph,
                       view->dtype == CORELANE_FLOAT64 ? view->dtype : CORELANE_FLOAT32,
                       node->maker, &node, err));
    value_set_node(value, node);
    return CORELANE_OK;
}

corelane_status bind_task(struct job_scope *scope, const struct endpoints *endpoints,
                          struct binding *binding, corelane_error *err) {
    size_t count = endpoints->input_count;
    struct value *values = zone_alloc(scope->zone, count, sizeof *values);
    struct past_kind *pasts = zone_alloc(scope->zone, count, sizeof *pasts);
    if (!values || !pasts)
        return fail_memory(err);
    *binding = (struct binding){{.patch = -1}, scope->program->steps};
    for (size_t i = 0; i < count; i++) {
        TRY(bind_input(scope, &endpoints->inputs[i], &values[i], &pasts[i], err));
        TRY(sample_append(&binding->sample, scope->zone, &values[i], err));
    }
    if (scope->program->text.is_single)
        return lone_bind(scope, endpoints, values, &binding->sample, &binding->steps, err);
    /* A new pipeline says for itself what its keys are. */
    if (scope->task.first_step == 0)
        memset(pasts, 0, count * sizeof *pasts);
    TRY(kinds_decide(&scope->program->text, values, pasts, count, err));
    for (size_t i = 0; i < count; i++)
        if (values[i].image_key)
            TRY(bind_follower(scope, &binding->sample, &values[i], err));
    return CORELANE_OK;
}
