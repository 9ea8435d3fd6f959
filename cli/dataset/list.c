/* JSON manifests: a list of samples, or an object of such lists. */
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "manifest.h"
#include "path.h"
#include "text.h"

static bool is_file(const json_t *value) {
    return json_is_string(value) && manifest_is_file(json_string_value(value));
}

static bool holds_files(const json_t *value) {
    for (size_t i = 0; i < json_array_size(value); i++)
        if (is_file(json_array_get(value, i)))
            return true;
    return is_file(value);
}

/* A value is one path, or a list of them that stack as channels. */
static bool add_value(const struct manifest *manifest, const char *key, const json_t *value,
                      corelane_error *err) {
    struct slot slot;
    if (!manifest_slot(manifest, key, &slot, err))
        return false;
    bool is_stack = json_is_array(value);
    for (size_t i = 0; i < (is_stack ? json_array_size(value) : 1); i++) {
        const char *path = json_string_value(is_stack ? json_array_get(value, i) : value);
        if (!path || !*path)
            return refuse(err, "'%s' must be a path or a list of paths", key);
        slot.channel = is_stack ? (int32_t)i : slot.channel;
        dataset_add(manifest->dataset, slot, path_join(manifest->folder, path));
    }
    return true;
}

static bool add_item(const struct manifest *manifest, json_t *item, corelane_error *err) {
    if (!json_is_object(item))
        return add_value(manifest, "image", item, err) &&
               dataset_end_sample(manifest->dataset, err);
    const char *key;
    json_t *value;
    json_object_foreach(item, key, value) {
        const char *text = json_string_value(value);
        bool is_known =
            strcasecmp(key, "image") == 0 || dataset_find_key(manifest->dataset, key) >= 0;
        if ((holds_files(value) || (is_known && text && *text)) &&
            !add_value(manifest, key, value, err))
            return false;
    }
    return dataset_end_sample(manifest->dataset, err);
}

static bool add_list(const struct manifest *manifest, const char *section, const json_t *list,
                     corelane_error *err) {
    for (size_t i = 0; i < json_array_size(list); i++) {
        corelane_error cause;
        if (!add_item(manifest, json_array_get(list, i), &cause))
            return refuse(err, "%s: %s[%zu]: %s", manifest->name, section, i, cause.message);
    }
    return true;
}

static bool is_section(const json_t *list) {
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *key;
        json_t *item = json_array_get(list, i), *value;
        json_object_foreach(item, key, value) {
            if (holds_files(value))
                return true;
        }
        if (holds_files(item))
            return true;
    }
    return false;
}

static bool add_sections(const struct manifest *manifest, json_t *object, corelane_error *err) {
    const char *name;
    json_t *list;
    char *names = NULL;
    bool is_valid = true, is_found = false;
    json_object_foreach(object, name, list) {
        if (!is_valid || !is_section(list))
            continue;
        text_append(&names, "%s%s", names ? ", " : "", name);
        if (!manifest->section || strcmp(manifest->section, name) == 0) {
            is_found = true;
            is_valid = add_list(manifest, name, list, err);
        }
    }
    if (!is_found && names)
        is_valid = refuse(err, "%s has no section '%s'; it has: %s", manifest->name,
                          manifest->section, names);
    else if (!is_found)
        is_valid =
            refuse(err, "%s has no list of image files, such as \"training\"", manifest->name);
    free(names);
    return is_valid;
}

bool list_parse(const struct manifest *manifest, const char *text, corelane_error *err) {
    json_error_t problem;
    json_t *root = json_loads(text, JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL, &problem);
    bool is_valid;
    if (!root)
        is_valid =
            refuse(err, "%s:%d:%d: %s", manifest->name, problem.line, problem.column, problem.text);
    else if (json_is_object(root))
        is_valid = add_sections(manifest, root, err);
    else if (manifest->section)
        is_valid = refuse(err, "%s is one list, with no sections", manifest->name);
    else
        is_valid = add_list(manifest, "", root, err);
    json_decref(root);
    return is_valid;
}
