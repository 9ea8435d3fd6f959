#include "kernels/io/format.h"

#include <stdio.h>
#include <string.h>

#include "kernels/io/module.h"

#define MAX_LISTED_WORDS 64

#define SIGNATURE(offset, text, name)                                                              \
    { offset, sizeof(text) - 1, text, name }

/* Formats that we recognise only to refuse them by name. */
static const struct {
    size_t offset, bytes;
    const char *text, *name;
} foreign_formats[] = {
    SIGNATURE(0, "GIF8", "GIF"),
    SIGNATURE(4, "ftyp", "HEIF, AVIF or MP4"),
    SIGNATURE(4, "jP  ", "JPEG 2000"),
    SIGNATURE(0, "\xff\x4f\xff\x51", "JPEG 2000"),
    SIGNATURE(4, "JXL ", "JPEG XL"),
    SIGNATURE(0, "\xff\x0a", "JPEG XL"),
    SIGNATURE(0, "\x89HDF", "HDF5"),
    SIGNATURE(0, "MATLAB", "MATLAB"),
    SIGNATURE(0, "PK\3\4", "ZIP (.npz, .pt)"),
    SIGNATURE(257, "ustar", "tar"),
    SIGNATURE(0, "BZh", "bzip2"),
    SIGNATURE(0, "\x28\xb5\x2f\xfd", "Zstandard"),
    SIGNATURE(1, "7zXZ", "xz"),
    SIGNATURE(0, "\x1f\x8b", "gzip inside gzip"),
    SIGNATURE(0, "BM", "BMP"),
};

struct words {
    const char *items[MAX_LISTED_WORDS];
    int count;
};

struct words_text {
    char text[CORELANE_MESSAGE_BYTES];
};

static void words_add(struct words *words, const char *word) {
    CHECK(words->count < MAX_LISTED_WORDS);
    words->items[words->count++] = word;
}

/* "a, b or c" */
static struct words_text words_text(const struct words *words) {
    struct words_text list = {""};
    for (int i = 0; i < words->count; i++) {
        size_t at = strlen(list.text);
        const char *joint = i == words->count - 1 ? " or " : ", ";
        snprintf(list.text + at, sizeof list.text - at, "%s%s", i > 0 ? joint : "",
                 words->items[i]);
    }
    return list;
}

const struct format_suffix *format_find_suffix(const char *path, const struct format **format) {
    const struct format_suffix *found = NULL;
    for (const struct format *const *each = format_table; *each; each++) {
        const struct format_suffix *suffix = suffix_find((*each)->suffixes, path);
        if (suffix && (!found || strlen(suffix->text) > strlen(found->text))) {
            found = suffix;
            *format = *each;
        }
    }
    return found;
}

static bool head_holds(const struct file_head *head, size_t offset, const char *text) {
    return memcmp(head->data + offset, text, strlen(text)) == 0;
}

/* `packed` is the file's format if that is one which we read, but not from inside gzip. */
static corelane_status refuse_input(const struct file_head *head, const struct format *packed,
                                    corelane_error *err) {
    struct words names = {0};
    for (const struct format *const *format = format_table; *format; format++)
        words_add(&names, (*format)->name);
    if (head->bytes == 0)
        return fail(err, CORELANE_FORMAT, "the file is empty");
    if (packed)
        return fail(err, CORELANE_FORMAT,
                    "the format is %s inside gzip, which is not supported; unpack it with gunzip",
                    packed->name);
    if (head_holds(head, 0, "version https://git-lfs"))
        return fail(err, CORELANE_FORMAT,
                    "this is a Git LFS pointer; fetch the data with `git lfs pull`");
    if (head->data[0] == '{' &&
        memmem(head->data, head->bytes, "\"zarr_format\"", strlen("\"zarr_format\"")))
        return fail(err, CORELANE_FORMAT, "this describes a Zarr store; name its folder instead");
    for (size_t i = 0; i < COUNT_OF(foreign_formats); i++)
        if (memcmp(head->data + foreign_formats[i].offset, foreign_formats[i].text,
                   foreign_formats[i].bytes) == 0)
            return fail(err, CORELANE_FORMAT, "the format is %s, which is not supported; use %s",
                        foreign_formats[i].name, words_text(&names).text);
    return fail(err, CORELANE_FORMAT, "the file is not %s", words_text(&names).text);
}

corelane_status format_for_input(const struct file_head *head, bool is_gzip,
                                 const struct format **format, corelane_error *err) {
    const struct format *const *found = format_table;
    while (*found && !(*found)->probe(head))
        found++;
    if (!*found || (is_gzip && !(*found)->reads_gzip))
        return refuse_input(head, *found, err);
    *format = *found;
    return module_load(format, err);
}

static bool is_written(const struct format *format) {
    return format->writer || (format->module && format->module->has_writer);
}

corelane_status format_for_output(const char *path, const struct format **format,
                                  corelane_error *err) {
    const struct format_suffix *suffix = format_find_suffix(path, format);
    if (suffix && suffix->role == SUFFIX_WHOLE && is_written(*format))
        return module_load(format, err);
    struct words suffixes = {0};
    for (const struct format *const *each = format_table; *each; each++)
        for (suffix = (*each)->suffixes; is_written(*each) && suffix->text; suffix++)
            if (suffix->role == SUFFIX_WHOLE)
                words_add(&suffixes, suffix->text);
    return fail(err, CORELANE_INVALID, "an output's name must end in %s",
                words_text(&suffixes).text);
}

static json_t *report_suffixes(const struct format *format, enum suffix_role role) {
    json_t *list = json_array();
    for (const struct format_suffix *suffix = format->suffixes; suffix->text; suffix++)
        if (suffix->role == role)
            json_array_append_new(list, json_string(suffix->text));
    return list;
}

static json_t *report_input(const struct format *format) {
    json_t *report =
        json_pack("{ss sb sb sb so so so}", "name", format->name, "picture", format->is_picture,
                  "primary", format->is_primary, "self_contained", format->is_self_contained,
                  "suffixes", report_suffixes(format, SUFFIX_WHOLE), "header_suffixes",
                  report_suffixes(format, SUFFIX_HEADER), "data_suffixes",
                  report_suffixes(format, SUFFIX_DATA));
    if (format->folder_markers) {
        json_t *markers = json_array();
        for (const char *const *name = format->folder_markers; *name; name++)
            json_array_append_new(markers, json_string(*name));
        json_object_set_new(report, "folder_markers", markers);
    }
    if (format->slice_signature)
        json_object_set_new(report, "slice_signature",
                            json_pack("{si ss}", "offset", format->slice_signature_at, "text",
                                      format->slice_signature));
    return report;
}

json_t *format_report_inputs(void) {
    json_t *list = json_array();
    for (const struct format *const *format = format_table; *format; format++)
        json_array_append_new(list, report_input(*format));
    return list;
}

static json_t *report_output(const struct format *format) {
    json_t *report = json_pack("{ss so}", "name", format->name, "suffixes",
                               report_suffixes(format, SUFFIX_WHOLE));
    json_t *data = json_object();
    for (const struct format_suffix *suffix = format->suffixes; suffix->text; suffix++)
        if (suffix->written_data[0])
            json_object_set_new(
                data, suffix->text,
                json_pack("[ss*]", suffix->written_data[0], suffix->written_data[1]));
    if (json_object_size(data) > 0)
        json_object_set(report, "data_files", data);
    json_decref(data);
    return report;
}

json_t *format_report_outputs(void) {
    json_t *list = json_array();
    for (const struct format *const *format = format_table; *format; format++)
        if (is_written(*format))
            json_array_append_new(list, report_output(*format));
    return list;
}
