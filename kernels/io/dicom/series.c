#include "kernels/io/dicom/series.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/io/dicom.h"
#include "kernels/io/dicom/index.h"
#include "proto/view.h"

#define ADVICE_BYTES 300 /* of a message, that a list of series leaves for the path and the end */

/* ---- Walking a folder ---- */

struct found_file {
    const char *name;
    struct dicom_file *file; /* a visitor that keeps it sets this to NULL */
    bool is_empty;           /* or it may have been cut before its signature */
    corelane_error fault;    /* its status says whether the header could be read */
};

typedef corelane_status found_fn(void *context, struct found_file *found, corelane_error *err);

static void free_file(struct dicom_file *file) {
    if (file)
        dicom_file_clear(file);
    free(file);
}

/* False for a folder, a device, and a file in another format. */
static bool read_header(const char *path, const char *choice, struct found_file *found) {
    struct input input;
    corelane_status status = input_open(&input, path, &found->fault);
    bool is_other = input.identity.st_mode && !S_ISREG(input.identity.st_mode);
    bool is_dicom = status == CORELANE_OK && dicom_has_signature(input.head);
    static const uint8_t preamble[128];
    found->is_empty = status == CORELANE_OK && !is_other && input.size_bytes < 132 &&
                      memcmp(input.head, preamble, sizeof preamble) == 0;
    if (is_dicom)
        status = dicom_file_read(found->file, &input, choice, &found->fault);
    else if (status == CORELANE_OK && dicom_has_suffix(path))
        status = fail(&found->fault, CORELANE_FORMAT, "the file is %s",
                      found->is_empty ? "empty" : "not DICOM, or is cut short");
    input_close(&input);
    found->fault.status = status;
    return !is_other && (is_dicom || found->is_empty || status != CORELANE_OK);
}

static corelane_status visit_entry(const char *folder, const char *name, const char *choice,
                                   found_fn *visit, void *context, corelane_error *err) {
    char path[PATH_MAX + NAME_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    struct found_file found;
    found.name = name;
    if (!(found.file = calloc(1, sizeof *found.file)))
        return fail_memory(err);
    found.file->series_number = NAN;
    corelane_status status =
        read_header(path, choice, &found) ? visit(context, &found, err) : CORELANE_OK;
    free_file(found.file);
    return status;
}

static corelane_status walk_folder(const char *folder, const char *choice, found_fn *visit,
                                   void *context, corelane_error *err) {
    DIR *listing = opendir(folder);
    if (!listing)
        return fail_errno(err, CORELANE_IO, "cannot read the folder");
    corelane_status status = CORELANE_OK;
    for (const struct dirent *entry;
         status == CORELANE_OK && (errno = 0, entry = readdir(listing));)
        if (entry->d_name[0] != '.' && entry->d_type != DT_DIR)
            status = visit_entry(folder, entry->d_name, choice, visit, context, err);
    if (status == CORELANE_OK && errno)
        status = fail_errno(err, CORELANE_IO, "cannot read the folder");
    closedir(listing);
    return status;
}

/* ---- Listing ---- */

/* What tells one series from another: its UID, or its number if that is empty. */
struct series_key {
    char text[NAME_MAX + 2];
};

static struct series_key make_key(const char *uid, double number) {
    struct series_key key;
    snprintf(key.text, sizeof key.text, "%s %.0f", uid, *uid || isnan(number) ? 0 : number);
    return key;
}

static struct series_key file_key(const struct dicom_file *file) {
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
    struct series_key key = file_key(file);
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

corelane_status series_list(const char *folder, json_t **list, corelane_error *err) {
    json_t *entries = json_object(), **sorted = NULL, *entry;
    corelane_status status =
        entries ? walk_folder(folder, NULL, tally_file, entries, err) : fail_memory(err);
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

/* ---- Choosing ---- */

/* Fails with `cause`, and as many of the folder's series as fit in a message. */
static corelane_status fail_with_list(const char *folder, const char *cause, corelane_error *err) {
    json_t *list;
    corelane_status status = series_list(folder, &list, err);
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

static corelane_status refuse_object(const struct dicom_file *file, corelane_error *err) {
    if (file->is_index)
        return fail(err, CORELANE_FORMAT,
                    "a DICOMDIR is an index without pixels; give its folder to `corelane info` or "
                    "`corelane run`");
    if (strcmp(file->modality, "RTSTRUCT") == 0)
        return fail(
            err, CORELANE_FORMAT,
            "an RTSTRUCT holds contours and no pixels, and is not supported; export them as "
            "a DICOM SEG or a label map");
    return fail(err, CORELANE_FORMAT, "this DICOM object (%s) has no pixels, or is cut short",
                file->modality);
}

static corelane_status add_file(struct series *series, struct dicom_file **file,
                                corelane_error *err) {
    if (series->frame_count + (*file)->frame_count > DICOM_MAX_FRAMES)
        return fail(err, CORELANE_FORMAT, "the series has more than %d frames", DICOM_MAX_FRAMES);
    if ((series->count & (series->count - 1)) == 0) {
        void *grown = realloc(series->files, (2 * series->count + 1) * sizeof(struct dicom_file *));
        if (!grown)
            return fail_memory(err);
        series->files = grown;
    }
    series->frame_count += (*file)->frame_count;
    series->files[series->count++] = *file;
    *file = NULL;
    return CORELANE_OK;
}

struct collecting {
    const char *folder, *choice;
    struct warnings *warnings;
    struct series *series;
    struct series others;       /* the objects without pixels */
    struct folder_index *index; /* that is being made, or NULL */
};

static corelane_status collect_file(void *context, struct found_file *found, corelane_error *err) {
    struct collecting *collecting = context;
    struct series *series = collecting->series;
    struct dicom_file *file = found->file;
    const char *choice = collecting->choice;
    if (collecting->index)
        index_add(collecting->index, found->name, file);
    if (file->is_passed_over)
        return CORELANE_OK;
    if (found->fault.status != CORELANE_OK)
        return fail(err, found->fault.status, "%s: %s", found->name, found->fault.message);
    if (found->is_empty)
        warnings_add(collecting->warnings, collecting->folder,
                     "%s is empty; if it was a slice at either end, the series is short of it",
                     found->name);
    if (found->is_empty || file->is_index || (choice && !dicom_file_is_chosen(file, choice)))
        return CORELANE_OK;
    if (file->frames && series->count > 0 &&
        strcmp(file_key(file).text, file_key(series->files[0]).text) != 0)
        return fail_with_list(collecting->folder,
                              choice
                                  ? "several series have that number, so choose one by its UID"
                                  : "the folder has several series; choose one by its number or "
                                    "UID, with --series, the parameter `series` or FOLDER/#SERIES",
                              err);
    if (!(file->name = strdup(found->name)))
        return fail_memory(err);
    return add_file(file->frames ? series : &collecting->others, &found->file, err);
}

static int compare_names(const void *one, const void *other) {
    return strcmp((*(struct dicom_file *const *)one)->name,
                  (*(struct dicom_file *const *)other)->name);
}

static corelane_status collect_by_index(struct collecting *collecting,
                                        const struct folder_index *index, corelane_error *err) {
    uint32_t hash = index_hash(collecting->choice);
    double number = strtod(collecting->choice, NULL);
    for (size_t i = 0; i < index->count; i++)
        if (index_entry_may_be(&index->entries[i], hash, number))
            TRY(visit_entry(collecting->folder, index->entries[i].name, collecting->choice,
                            collect_file, collecting, err));
    return CORELANE_OK;
}

/* Only a plain success is taken from the index. */
static corelane_status collect_files(struct collecting *collecting, corelane_error *err) {
    const char *folder = collecting->folder, *choice = collecting->choice;
    struct folder_index index = {.is_unfit = true};
    if (choice)
        index_begin(&index, folder);
    const struct folder_index *known = choice ? index_find(&index) : NULL;
    if (known && collect_by_index(collecting, known, err) == CORELANE_OK &&
        collecting->series->count > 0)
        return CORELANE_OK;
    series_clear(collecting->series);
    series_clear(&collecting->others);
    collecting->index = index.is_unfit ? NULL : &index;
    corelane_status status = walk_folder(folder, choice, collect_file, collecting, err);
    collecting->index = NULL;
    index_end(&index, status == CORELANE_OK);
    return status;
}

static corelane_status collect(struct collecting *collecting, corelane_error *err) {
    struct series *series = collecting->series, *others = &collecting->others;
    TRY(collect_files(collecting, err));
    if (series->count == 0 && others->count > 0)
        return refuse_object(others->files[0], err);
    if (series->count == 0) {
        char cause[160];
        snprintf(cause, sizeof cause, "no series has the number or UID '%s'; the folder has",
                 excerpt(collecting->choice ?: "").text);
        return fail_with_list(collecting->folder, cause, err);
    }
    /* An image that was cut between two elements may look like an object without pixels. */
    for (size_t i = 0; i < others->count; i++)
        if (strcmp(others->files[i]->series_uid, series->files[0]->series_uid) == 0 &&
            strcmp(others->files[i]->class_uid, series->files[0]->class_uid) == 0)
            return fail(err, CORELANE_FORMAT, "%s: the DICOM file is cut short",
                        others->files[i]->name);
    qsort(series->files, series->count, sizeof(struct dicom_file *), compare_names);
    return CORELANE_OK;
}

corelane_status series_read_folder(struct series *series, const char *folder, const char *choice,
                                   struct warnings *warnings, corelane_error *err) {
    struct collecting collecting = {folder, choice, warnings, series};
    corelane_status status = collect(&collecting, err);
    series_clear(&collecting.others);
    return status;
}

corelane_status series_read_file(struct series *series, const struct input *input,
                                 const char *choice, corelane_error *err) {
    struct dicom_file *file = calloc(1, sizeof *file);
    corelane_status status = file ? dicom_file_read(file, input, NULL, err) : fail_memory(err);
    if (status == CORELANE_OK && !file->frames)
        status = refuse_object(file, err);
    if (status == CORELANE_OK && choice && !dicom_file_is_chosen(file, choice))
        status = fail(err, CORELANE_INVALID, "the file is not of the series '%s', but of %s",
                      excerpt(choice).text, file->series_uid);
    if (status == CORELANE_OK)
        status = add_file(series, &file, err);
    free_file(file);
    return status;
}

void series_clear(struct series *series) {
    for (size_t i = 0; i < series->count; i++)
        free_file(series->files[i]);
    free(series->files);
    *series = (struct series){0};
}
