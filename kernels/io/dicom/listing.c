#include "kernels/io/dicom/listing.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/io/dicom/folder.h"

#define ADVICE_BYTES 300 /* of a message, that a list of series leaves for the path and the end */

static struct series_key make_key(const char *uid, double number) {
    struct series_key key;
    snprintf(key.text, sizeof key.text, "%s %.0f", uid, *uid || isnan(number) ? 0 : number);
    return key;
}

struct series_key series_key_of(const struct dicom_file *file) {
    return make_key(file->series_uid, file->series_number);
}

/* A text that is not UTF-8 is taken for Latin-1, which is DICOM's usual character set. */
static json_t *make_text(const char *text) {
    char wide[2 * (NAME_MAX + 1)], *to = wide;
    for (const uint8_t *from = (const uint8_t *)text; *from; from++) {
        if (*from >= 0x80)
            *to++ = (char)(0xC0 | *from >> 6);
        *to++ = (char)(*from >= 0x80 ? *from & 0xBF : *from);
    }
    return json_string(text) ?: json_stringn(wide, (size_t)(to - wide));
}

static json_t *describe_series(const struct dicom_file *file) {
    /* A file that ends before its series may also end before the name that must be withheld. */
    return json_pack("{so so so so si si si si}", "uid", make_text(file->series_uid), "number",
                     fabs(file->series_number) <= INT32_MAX
                         ? json_integer((json_int_t)file->series_number)
                         : json_null(),
                     "modality", make_text(file->modality), "description",
                     make_text(file->has_series ? file->description : ""), "files", 0, "frames", 0,
                     "columns", file->width, "rows", file->height);
}

static json_int_t get_count(const json_t *entry, const char *name) {
    return json_integer_value(json_object_get(entry, name));
}

static const char *get_text(const json_t *entry, const char *name) {
    return json_string_value(json_object_get(entry, name));
}

static bool is_one_series(const json_t *a, const json_t *b) {
    return strcmp(make_key(get_text(a, "uid"), (double)get_count(a, "number")).text,
                  make_key(get_text(b, "uid"), (double)get_count(b, "number")).text) == 0;
}

/* `entries` is an object. An image with no place in the patient is an entry by itself. */
static corelane_status tally_file(void *entries, struct found_file *found, corelane_error *err) {
    const struct dicom_file *file = found->file;
    bool is_sound = found->fault.status == CORELANE_OK;
    if (is_sound && (found->is_empty || file->is_index))
        return CORELANE_OK;
    bool is_alone = is_sound
                        ? file->frames && (file->segmentation || !frame_is_placed(file->frames))
                        : !file->has_series;
    struct series_key key = series_key_of(file);
    if (is_alone)
        snprintf(key.text, sizeof key.text, "/%s", found->name);
    json_t *entry = json_object_get(entries, key.text);
    if (!entry &&
        json_object_set_new_nocheck(entries, key.text, entry = describe_series(file)) != 0)
        return fail_memory(err);
    json_integer_set(json_object_get(entry, "files"), get_count(entry, "files") + 1);
    json_integer_set(json_object_get(entry, "frames"),
                     get_count(entry, "frames") + file->frame_count);
    if (!is_sound)
        json_object_set_new(entry, "is_damaged", json_boolean(file->has_series));
    if (get_count(entry, "files") == 1)
        json_object_set_new(entry, "name", json_string(found->name)); /* absent unless UTF-8 */
    return CORELANE_OK;
}

/* "is_damaged" is there for any damaged file, and is false if not even its series is known. */
static bool has_images(const json_t *entry) {
    return get_count(entry, "frames") > 0 || json_object_get(entry, "is_damaged");
}

static int compare_entries(const void *one, const void *other) {
    const json_t *a = *(json_t *const *)one, *b = *(json_t *const *)other;
    json_int_t first = get_count(a, "number"), second = get_count(b, "number");
    int order = (first > second) - (first < second);
    order = order ?: strcmp(get_text(a, "uid"), get_text(b, "uid"));
    return order ?: strcmp(get_text(a, "name") ?: "", get_text(b, "name") ?: "");
}

/* Says how a path names each entry: as its one file, as the folder, or as FOLDER/#SERIES. */
static void name_entries(json_t **sorted, size_t count) {
    const json_t *first = NULL;
    bool has_several = false;
    for (size_t i = 0; i < count; i++)
        if (has_images(sorted[i]) && !json_is_false(json_object_get(sorted[i], "is_damaged")))
            has_several |= !is_one_series(sorted[i], first = first ?: sorted[i]);
    for (size_t begin = 0, end = 0; begin < count; begin = end) {
        json_t *number = json_object_get(sorted[begin], "number");
        while (end < count && get_count(sorted[end], "number") == json_integer_value(number))
            end++;
        bool is_unique = json_is_integer(number) && is_one_series(sorted[begin], sorted[end - 1]);
        for (json_t **entry = sorted + begin; entry < sorted + end; entry++) {
            json_t *name = NULL;
            if (!has_images(*entry))
                name = json_null();
            else if (get_count(*entry, "files") > 1 || !json_object_get(*entry, "name"))
                name = !has_several ? json_string("")
                       : is_unique  ? json_sprintf("#%d", (int)json_integer_value(number))
                                    : json_sprintf("#%s", get_text(*entry, "uid"));
            if (name)
                json_object_set_new(*entry, "name", name);
            json_object_del(*entry, "is_damaged");
        }
    }
}

corelane_status listing_make(const char *folder, json_t **list, corelane_error *err) {
    json_t *entries = json_object(), **sorted = NULL, *entry;
    corelane_status status =
        entries ? folder_walk(folder, NULL, tally_file, entries, err) : fail_memory(err);
    *list = json_array();
    if (status == CORELANE_OK &&
        !(sorted = calloc(json_object_size(entries) + 1, sizeof(json_t *))))
        status = fail_memory(err);
    if (status == CORELANE_OK) {
        size_t count = 0;
        const char *key;
        json_object_foreach(entries, key, entry) sorted[count++] = entry;
        qsort(sorted, count, sizeof(json_t *), compare_entries);
        name_entries(sorted, count);
        for (size_t i = 0; i < count && status == CORELANE_OK; i++)
            status = json_array_append(*list, sorted[i]) == 0 ? CORELANE_OK : fail_memory(err);
    }
    free(sorted);
    json_decref(entries);
    return status;
}

corelane_status listing_fail(const char *folder, const char *cause, corelane_error *err) {
    json_t *list;
    corelane_status status = listing_make(folder, &list, err);
    char text[CORELANE_MESSAGE_BYTES] = "";
    size_t count = json_array_size(list), shown = 0;
    for (size_t at = 0; shown < count && at < sizeof text - ADVICE_BYTES - 200; at = strlen(text)) {
        const json_t *entry = json_array_get(list, shown);
        json_int_t files = 0;
        for (; shown < count && is_one_series(json_array_get(list, shown), entry); shown++)
            files += get_count(json_array_get(list, shown), "files");
        char number[32] = "";
        if (json_is_integer(json_object_get(entry, "number")))
            snprintf(number, sizeof number, "%d = ", (int)get_count(entry, "number"));
        snprintf(text + at, sizeof text - at, "%s%s%s (%s \"%s\", %d file%s)", at ? "; " : "",
                 number, get_text(entry, "uid"), get_text(entry, "modality"),
                 get_text(entry, "description"), (int)files, files == 1 ? "" : "s");
    }
    json_decref(list);
    if (status != CORELANE_OK)
        return status;
    if (count == 0)
        return fail(err, CORELANE_FORMAT,
                    "the folder itself has no DICOM image; `corelane info` lists any below it");
    return fail(err, CORELANE_INVALID, "%s: %s%s", cause, text,
                shown < count ? "; and more, which `corelane info` lists" : "");
}
