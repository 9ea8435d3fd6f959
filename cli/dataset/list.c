#include "list.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "output.h"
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

static bool holds_folders(const struct dataset_manifest *manifest, const char *key,
                          const json_t *value, bool has_image_file) {
    const char *text = json_string_value(json_is_array(value) ? json_array_get(value, 0) : value);
    return text && manifest_is_folder(manifest, key, text, has_image_file);
}

static bool has_image_file(json_t *item) {
    const char *key;
    json_t *value;
    json_object_foreach(item, key, value) {
        if (holds_files(value) && !dataset_sounds_like_label(key))
            return true;
    }
    return false;
}

/* A value is one path, or a list of them that stack as channels. */
static bool add_value(const struct dataset_manifest *manifest, const char *key, const json_t *value,
                      corelane_error *err) {
    struct key_slot slot;
    if (!manifest_slot(manifest, key, &slot, err))
        return false;
    bool is_stack = json_is_array(value);
    for (size_t i = 0; i < (is_stack ? json_array_size(value) : 1); i++) {
        const json_t *item = is_stack ? json_array_get(value, i) : value;
        const char *path = json_string_value(item);
        if (!path || !*path || strlen(path) < json_string_length(item))
            return refuse(err, "'%s' must be a path or a list of paths", key);
        slot.channel = is_stack ? (int32_t)i : slot.channel;
        dataset_add(manifest->dataset, slot, path_join(manifest->folder, path));
    }
    return true;
}

/* Every number was read as a real, so that none is too large. Returns a new reference. */
static json_t *with_integers(json_t *value) {
    double number = json_real_value(value);
    if (json_is_real(value) && fabs(number) <= 0x1p53 && number == (double)(json_int_t)number)
        return json_integer((json_int_t)number);
    for (size_t i = 0; i < json_array_size(value); i++)
        json_array_set_new(value, i, with_integers(json_array_get(value, i)));
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        json_object_iter_set_new(value, at, with_integers(json_object_iter_value(at)));
    return json_incref(value);
}

static bool add_member(const struct dataset_manifest *manifest, const char *place, const char *key,
                       json_t *value, bool has_image, json_t *plain, corelane_error *err) {
    const char *text = json_string_value(value), *spelling;
    enum key_role role = sections_role_of_title(manifest->pipeline, key, &spelling);
    bool is_image = strcasecmp(key, "image") == 0;
    bool is_known =
        is_image || role == KEY_FOLLOWER || dataset_find_key(manifest->dataset, key) >= 0;
    bool is_empty = json_is_null(value) || (text && !*text);
    if (role == KEY_PLAIN)
        json_object_set_new(plain, spelling, with_integers(value));
    else if (is_known && is_empty && !is_image)
        print_warning("%s: %s: this sample has no '%s'", manifest->name, place, key);
    else if (role == KEY_FOLLOWER && !text)
        return refuse(err, "'%s' must be the path of an npy file of points or boxes", spelling);
    else if (holds_files(value) || (is_known && (text || is_empty)) ||
             holds_folders(manifest, key, value, has_image))
        return add_value(manifest, key, value, err);
    return true;
}

static bool add_item(const struct dataset_manifest *manifest, const char *place, json_t *item,
                     corelane_error *err) {
    if (!json_is_object(item))
        return add_value(manifest, "image", item, err) &&
               dataset_end_sample(manifest->dataset, err);
    const char *key;
    json_t *value, *plain = json_object();
    bool has_image = has_image_file(item);
    json_object_foreach(item, key, value) {
        if (!add_member(manifest, place, key, value, has_image, plain, err)) {
            json_decref(plain);
            return false;
        }
    }
    return manifest_end_sample(manifest, plain, err);
}

static bool add_list(const struct dataset_manifest *manifest, const char *section,
                     const json_t *list, corelane_error *err) {
    bool is_valid = true;
    for (size_t i = 0; is_valid && i < json_array_size(list); i++) {
        char *place = text_format("%s[%zu]", text_excerpt(section).text, i);
        corelane_error cause;
        is_valid = add_item(manifest, place, json_array_get(list, i), &cause) ||
                   refuse(err, "%s: %s: %s", manifest->name, place, cause.message);
        free(place);
    }
    return is_valid;
}

/* Folders count only in a list's first sample, since each look at one costs system calls. */
static bool is_section(const struct dataset_manifest *manifest, const json_t *list) {
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *key;
        json_t *item = json_array_get(list, i), *value;
        json_object_foreach(item, key, value) {
            if (holds_files(value) || (i == 0 && holds_folders(manifest, key, value, false)))
                return true;
        }
        if (holds_files(item) || (i == 0 && holds_folders(manifest, "", item, false)))
            return true;
    }
    return false;
}

static bool add_sections(const struct dataset_manifest *manifest, json_t *object,
                         corelane_error *err) {
    const char *name;
    json_t *list;
    char *names = NULL;
    bool is_valid = true, is_found = false;
    json_object_foreach(object, name, list) {
        if (!is_valid || !is_section(manifest, list))
            continue;
        text_append(&names, "%s%s", names ? ", " : "", name);
        if (!manifest->section || strcmp(manifest->section, name) == 0) {
            is_found = true;
            if (!manifest->section && dataset_sounds_like_label(name) &&
                (json_object_get(object, "image") || json_object_get(object, "images")))
                print_warning("%s: the list '%s' is read as more images; to pair files, write a "
                              "list of {\"image\": PATH, \"label\": PATH}",
                              manifest->name, text_excerpt(name).text);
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

void list_blank_non_numbers(char *text) {
    static const char *const words[] = {"NaN", "Infinity", "-Infinity"};
    for (bool is_quoted = false; *text; text++) {
        if (is_quoted && text[0] == '\\' && text[1])
            text++;
        else if (*text == '"')
            is_quoted = !is_quoted;
        for (size_t i = 0; !is_quoted && i < COUNT_OF(words); i++) {
            size_t length = strlen(words[i]);
            if (*text != words[i][0] || strncmp(text, words[i], length) != 0)
                continue;
            memset(text, ' ', length);
            text[0] = text[1] = '"';
            text += length - 1;
        }
    }
}

/* The parser words a fault by its grammar. These are the usual causes. */
static const char *explain(const char *text, const json_error_t *problem) {
    const char *last = text + (problem->position > 0 ? problem->position - 1 : 0), *before = last;
    while (before > text && strchr(" \t\r\n", *--before)) {
    }
    if (*last == '`')
        return "; this is a Markdown fence, so remove the lines with ```";
    if (*last == '/' || *last == '#')
        return "; JSON has no comments, so remove this one";
    if (*last == '\'')
        return "; JSON takes only double quotes";
    if ((*last == ']' || *last == '}') && *before == ',')
        return "; remove the comma after the last item";
    if (*last == '\xa0' && *before == '\xc2')
        return "; replace the no-break space with a plain one";
    if (strncmp(problem->text, "invalid escape", strlen("invalid escape")) == 0)
        return "; write / in place of each backslash in a path";
    return "";
}

/* Reads the value at `*next`, and moves past it and any blanks. NULL after a failure. */
static json_t *read_value(const struct dataset_manifest *manifest, const char *text,
                          const char **next, corelane_error *err) {
    json_error_t problem;
    json_t *value = json_loads(*next,
                               JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL |
                                   JSON_DISABLE_EOF_CHECK,
                               &problem);
    if (value) {
        *next += problem.position;
        *next += strspn(*next, " \t\r\n");
        return value;
    }
    for (; text < *next; text++)
        problem.line += *text == '\n';
    error_format(err, "%s:%d:%d: %s%s", manifest->name, problem.line, problem.column, problem.text,
                 explain(*next, &problem));
    return NULL;
}

/* Several values in a row, as in JSON Lines, make a list. */
static json_t *read_values(const struct dataset_manifest *manifest, const char *text,
                           corelane_error *err) {
    const char *next = text;
    json_t *values = json_array(), *value;
    do {
        json_array_append_new(values, value = read_value(manifest, text, &next, err));
    } while (value && *next);
    bool is_list = json_array_size(values) > 1 ||
                   (json_is_object(value) && !strcasecmp(path_suffix(manifest->name), ".jsonl"));
    if (value && is_list && json_is_array(json_array_get(values, 0))) {
        error_format(err, "%s holds several lists; join them into one", manifest->name);
        value = NULL;
    }
    value = value ? json_incref(is_list ? values : value) : NULL;
    json_decref(values);
    return value;
}

bool list_parse(const struct dataset_manifest *manifest, char *text, corelane_error *err) {
    list_blank_non_numbers(text);
    json_t *root = read_values(manifest, text, err);
    bool is_valid;
    if (!root)
        is_valid = false;
    else if (json_is_object(root))
        is_valid = add_sections(manifest, root, err);
    else if (manifest->section)
        is_valid = refuse(err, "%s is one list, with no sections", manifest->name);
    else
        is_valid = add_list(manifest, "", root, err);
    json_decref(root);
    return is_valid;
}
