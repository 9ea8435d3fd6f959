#include "suffixes.h"

#include <stdlib.h>
#include <string.h>

#include "output.h"
#include "text.h"

/* These count only if no format of the catalogue has them. */
static const struct suffix others[] = {
    {".mgz", FILE_FOREIGN},  {".npz", FILE_FOREIGN},   {".bmp", FILE_FOREIGN},
    {".gif", FILE_FOREIGN},  {".csv", FILE_MANIFEST},  {".tsv", FILE_MANIFEST},
    {".txt", FILE_MANIFEST}, {".json", FILE_MANIFEST}, {".jsonl", FILE_MANIFEST},
};

/* Set once, and kept until the command ends. */
static struct {
    json_t *formats, *saved; /* these hold the texts */
    struct suffix *items;
    size_t count;
    const char **markers;
    size_t marker_count;
} known;

static void add_suffix(struct suffix suffix) {
    known.items = grow(known.items, known.count, sizeof suffix);
    known.items[known.count++] = suffix;
}

static void add_marker(const char *name) {
    known.markers = grow(known.markers, known.marker_count, sizeof name);
    known.markers[known.marker_count++] = name;
}

static const json_t *find_format(const json_t *formats, const json_t *text) {
    for (size_t i = 0; i < json_array_size(formats); i++) {
        const json_t *list = json_object_get(json_array_get(formats, i), "suffixes");
        for (size_t j = 0; j < json_array_size(list); j++)
            if (json_equal(json_array_get(list, j), text))
                return json_array_get(formats, i);
    }
    return NULL;
}

static void add_list(const json_t *list, struct suffix model, const json_t *saved) {
    for (size_t i = 0; i < json_array_size(list); i++) {
        model.text = json_string_value(json_array_get(list, i));
        const json_t *writer = find_format(saved, json_array_get(list, i));
        model.is_written = writer != NULL;
        model.data_files = json_object_get(json_object_get(writer, "data_files"), model.text);
        add_suffix(model);
    }
}

void suffixes_learn(json_t *loaded, json_t *saved) {
    if (suffixes_are_known())
        return;
    known.formats = json_incref(loaded);
    known.saved = json_incref(saved);
    for (size_t i = 0; i < json_array_size(loaded); i++) {
        const json_t *format = json_array_get(loaded, i);
        const json_t *headers = json_object_get(format, "header_suffixes");
        const json_t *data = json_object_get(format, "data_suffixes");
        bool is_primary = json_is_true(json_object_get(format, "primary"));
        struct suffix whole = {
            .kind = json_object_get(format, "slice_signature") ? FILE_SLICE : FILE_TENSOR,
            .is_picture = json_is_true(json_object_get(format, "picture")),
            .is_primary = is_primary,
            .is_self_contained = json_is_true(json_object_get(format, "self_contained")),
        };
        struct suffix header = {.kind = FILE_TENSOR, .is_primary = is_primary, .partners = data};
        add_list(json_object_get(format, "suffixes"), whole, saved);
        add_list(headers, header, saved);
        add_list(data, (struct suffix){.kind = FILE_COMPANION, .partners = headers}, saved);
        const json_t *markers = json_object_get(format, "folder_markers");
        for (size_t j = 0; j < json_array_size(markers); j++)
            add_marker(json_string_value(json_array_get(markers, j)));
    }
    add_marker(NULL);
    for (size_t i = 0; i < COUNT_OF(others); i++)
        add_suffix(others[i]);
}

bool suffixes_are_known(void) {
    return known.count > 0;
}

const json_t *suffixes_formats(void) {
    return known.formats;
}

const char *const *suffixes_markers(void) {
    return known.markers;
}

const struct suffix *suffix_find(const char *path) {
    static const struct suffix none = {"", FILE_OTHER};
    if (!suffixes_are_known()) {
        print_error("internal error: the formats are not known yet, at %s", path);
        abort();
    }
    const struct suffix *found = &none;
    size_t length = strlen(path), longest = 0;
    for (const struct suffix *suffix = known.items; suffix < known.items + known.count; suffix++) {
        size_t tail = strlen(suffix->text);
        if (tail > longest && length > tail &&
            strcasecmp(path + length - tail, suffix->text) == 0) {
            found = suffix;
            longest = tail;
        }
    }
    return found;
}

const char *suffix_parse_format(const char *word) {
    const struct suffix *end = known.items + known.count;
    size_t left = 0;
    for (const struct suffix *suffix = known.items; suffix < end; suffix++) {
        if (suffix->is_written && strcasecmp(word + (*word == '.'), suffix->text + 1) == 0)
            return suffix->text;
        left += suffix->is_written;
    }
    char *list = text_copy("");
    for (const struct suffix *suffix = known.items; suffix < end; suffix++) {
        if (!suffix->is_written)
            continue;
        left--;
        text_append(&list, "%s%s", suffix->text + 1, left > 1 ? ", " : left == 1 ? " or " : "");
    }
    print_error("--format takes %s, not '%s'", list, word);
    free(list);
    return NULL;
}
