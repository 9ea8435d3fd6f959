#include "worker/value.h"

#include <stdio.h>

#include "proto/suggest.h"
#include "proto/task.h"

#define SPARE_KEYS 4

struct value *value_copy(msgpack_zone *zone, const struct value *value) {
    struct value *copy = zone_alloc(zone, 1, sizeof *copy);
    if (copy)
        *copy = *value;
    return copy;
}

corelane_status value_of_memory(struct graph *graph, const corelane_view *view,
                                const struct maker *maker, struct value **value,
                                corelane_error *err) {
    struct node *node;
    if (!(*value = zone_alloc(graph->zone, 1, sizeof **value)))
        return fail_memory(err);
    TRY(graph_add_memory(graph, view, maker, &node, err));
    value_set_node(*value, node);
    value_start_history(*value);
    (*value)->shown.facts.kind = CORELANE_KIND_PLAIN;
    return CORELANE_OK;
}

void value_set_node(struct value *value, struct node *node) {
    corelane_view *view = &value->shown.view;
    value->node = node;
    view->data = NULL;
    view->dtype = node->view.dtype;
    view->ndim = node->view.ndim;
    memcpy(view->shape, node->view.shape, sizeof view->shape);
    memcpy(view->strides, node->view.strides, sizeof view->strides);
}

void value_set_label(struct value *value, bool is_label) {
    value->shown.view.is_label = is_label;
    if (value_is_image_or_label(value))
        value->shown.facts.kind = is_label ? CORELANE_KIND_LABEL : CORELANE_KIND_IMAGE;
}

void value_take_affine(struct value *value, const struct value *model) {
    value->shown.view.has_affine = value_view(model)->has_affine;
    memcpy(value->shown.view.affine, value_view(model)->affine, sizeof value->shown.view.affine);
    if (model->shown.facts.millimetres > 0)
        value->shown.facts.millimetres = model->shown.facts.millimetres;
}

void value_start_history(struct value *value) {
    corelane_value *facts = &value->shown.facts;
    struct matrix identity = matrix_identity();
    facts->size = sizeof *facts;
    facts->original = value_view(value);
    memcpy(facts->to_original, identity.at, sizeof identity.at);
    facts->valid = facts->covered = facts->filled = box_whole(value_view(value));
    facts->fill = CORELANE_EDGE_CONSTANT;
    facts->lost_at = NULL;
}

struct header value_header(const struct value *value, struct header_fact *room) {
    struct header header = {room, 0, value->shown.facts.millimetres};
    for (size_t i = 0; i < value->header.count; i++)
        if (!(value->header.facts[i].ends_with & value->changes))
            room[header.count++] = value->header.facts[i];
    return header;
}

/* The place of the value with this key, or -1. */
static int sample_place(const struct sample *sample, const char *key) {
    for (size_t i = 0; i < sample->count; i++)
        if (strcmp(sample->values[i]->key, key) == 0)
            return (int)i;
    return -1;
}

const struct value *sample_find(const struct sample *sample, const char *key) {
    int place = sample_place(sample, key);
    return place < 0 ? NULL : sample->values[place];
}

corelane_status sample_require(const struct sample *sample, const char *key,
                               const struct value **value, corelane_error *err) {
    if ((*value = sample_find(sample, key)))
        return CORELANE_OK;
    struct suggestion suggestion = {.wrong = key};
    char keys[256] = "none";
    for (size_t i = 0, at = 0; i < sample->count && at < sizeof keys; i++) {
        const char *name = sample->values[i]->key;
        if (sample->values[i]->is_hidden || strcmp(name, OBJECTS_KEY) == 0)
            continue;
        suggestion_offer(&suggestion, name, strlen(name));
        at += (size_t)snprintf(keys + at, sizeof keys - at, "%s%s", at ? ", " : "", name);
    }
    return fail(err, CORELANE_INVALID, "the sample has no key '%s' (it has: %s)%s",
                excerpt(key).text, keys, suggestion.hint);
}

corelane_status sample_detach(struct sample *sample, msgpack_zone *zone, corelane_error *err) {
    size_t capacity = sample->count + sample->count / 2 + SPARE_KEYS;
    const struct value **values = zone_alloc(zone, capacity, sizeof(struct value *));
    if (!values)
        return fail_memory(err);
    for (size_t i = 0; i < sample->count; i++)
        values[i] = sample->values[i];
    sample->values = values;
    sample->capacity = capacity;
    return CORELANE_OK;
}

corelane_status sample_append(struct sample *sample, msgpack_zone *zone, const struct value *value,
                              corelane_error *err) {
    if (sample->count == sample->capacity)
        TRY(sample_detach(sample, zone, err));
    sample->values[sample->count++] = value;
    return CORELANE_OK;
}

corelane_status sample_put(struct sample *sample, msgpack_zone *zone, const struct value *value,
                           corelane_error *err) {
    int place = sample_place(sample, value->key);
    if (place < 0)
        return sample_append(sample, zone, value, err);
    sample->values[place] = value;
    return CORELANE_OK;
}
