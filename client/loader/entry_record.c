#include "client/loader/entry_record.h"

#include <stdlib.h>

#include "proto/view.h"

#define RECORD_VERSION 2

static const char digits[] = "0123456789abcdef";

static json_t *view_to_json(const corelane_view *view) {
    json_t *shape = json_array(), *affine = view->has_affine ? json_array() : json_null();
    for (int axis = 0; axis < view->ndim; axis++)
        json_array_append_new(shape, json_integer(view->shape[axis]));
    for (int i = 0; view->has_affine && i < 16; i++)
        json_array_append_new(affine, json_real(view->affine[i / 4][i % 4]));
    return json_pack("{s:s, s:o, s:b, s:o, s:i}", "dtype", corelane_dtype_name(view->dtype),
                     "shape", shape, "label", view->is_label, "affine", affine, "space",
                     view->space);
}

static bool view_from_json(json_t *json, corelane_view *view) {
    const char *dtype;
    json_t *shape, *affine;
    int is_label, space;
    int64_t lengths[CORELANE_MAX_DIMS];
    if (json_unpack(json, "{s:s, s:o, s:b, s:o, s:i}", "dtype", &dtype, "shape", &shape, "label",
                    &is_label, "affine", &affine, "space", &space) != 0 ||
        json_array_size(shape) > CORELANE_MAX_DIMS)
        return false;
    for (size_t axis = 0; axis < json_array_size(shape); axis++)
        lengths[axis] = json_integer_value(json_array_get(shape, axis));
    if (corelane_view_init(view, NULL, dtype_from_name(dtype), (int)json_array_size(shape), lengths,
                           NULL) != CORELANE_OK)
        return false;
    view->is_label = is_label;
    view->space = space;
    view->has_affine = json_array_size(affine) == 16;
    for (size_t i = 0; view->has_affine && i < 16; i++)
        view->affine[i / 4][i % 4] = json_number_value(json_array_get(affine, i));
    return view->has_affine || json_is_null(affine);
}

static json_t *notes_to_json(struct span notes) {
    char *text = malloc(2 * notes.size + 1);
    for (size_t i = 0; text && i < notes.size; i++) {
        text[2 * i] = digits[(uint8_t)notes.data[i] / 16];
        text[2 * i + 1] = digits[(uint8_t)notes.data[i] % 16];
    }
    json_t *json = text ? json_stringn(text, 2 * notes.size) : NULL;
    free(text);
    return json;
}

static int digit_value(char digit) {
    return digit <= '9' ? digit - '0' : digit - 'a' + 10;
}

static bool notes_from_text(const char *text, msgpack_zone *zone, struct span *notes) {
    size_t length = strspn(text, digits);
    char *bytes = text[length] || length % 2 ? NULL : zone_alloc(zone, length / 2 + 1, 1);
    for (size_t i = 0; bytes && i < length / 2; i++)
        bytes[i] = (char)(16 * digit_value(text[2 * i]) + digit_value(text[2 * i + 1]));
    *notes = (struct span){bytes, length / 2};
    return bytes != NULL;
}

static json_t *tensor_to_json(const struct stored *tensor) {
    const struct provenance *provenance = &tensor->provenance;
    return json_pack("{s:s, s:I, s:o, s:o, s:o}", "key", tensor->key, "bytes",
                     (json_int_t)tensor->file_bytes, "view", view_to_json(&tensor->view), "origin",
                     provenance->is_known ? view_to_json(&provenance->original) : json_null(),
                     "notes", notes_to_json(provenance->notes));
}

static bool tensor_from_json(json_t *json, struct stored *tensor, msgpack_zone *zone) {
    const char *key, *notes = "";
    json_int_t bytes;
    json_t *view, *origin;
    struct provenance *provenance = &tensor->provenance;
    if (json_unpack(json, "{s:s, s:I, s:o, s:o, s?s}", "key", &key, "bytes", &bytes, "view", &view,
                    "origin", &origin, "notes", &notes) != 0)
        return false;
    tensor->file_bytes = bytes;
    provenance->is_known = view_from_json(origin, &provenance->original);
    tensor->key = zone_text(zone, key, strlen(key));
    return tensor->key && bytes >= 0 && view_from_json(view, &tensor->view) &&
           notes_from_text(notes, zone, &provenance->notes);
}

json_t *entry_record_make(struct stored_sample sample) {
    json_t *list = json_array();
    for (size_t i = 0; i < sample.count; i++) {
        if (json_array_append_new(list, tensor_to_json(&sample.tensors[i])) != 0) {
            json_decref(list);
            return NULL;
        }
    }
    return json_pack("{s:i, s:o}", "version", RECORD_VERSION, "tensors", list);
}

bool entry_record_read(json_t *record, msgpack_zone *zone, struct stored_sample *sample) {
    bool is_current = json_integer_value(json_object_get(record, "version")) == RECORD_VERSION;
    json_t *list = is_current ? json_object_get(record, "tensors") : record;
    size_t count = sample->count = json_array_size(list);
    bool is_whole = count >= 1 && count <= MAX_KEYS &&
                    (sample->tensors = zone_alloc(zone, count, sizeof *sample->tensors));
    for (size_t i = 0; is_whole && i < count; i++)
        is_whole = tensor_from_json(json_array_get(list, i), &sample->tensors[i], zone);
    return is_whole;
}
