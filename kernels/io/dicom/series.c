#include "kernels/io/dicom/series.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/io/dicom/folder.h"
#include "kernels/io/dicom/index.h"
#include "kernels/io/dicom/listing.h"
#include "kernels/io/grow.h"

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
    void *grown = grow_by_one(series->files, series->count, sizeof(struct dicom_file *));
    if (!grown)
        return fail_memory(err);
    series->files = grown;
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
        strcmp(series_key_of(file).text, series_key_of(series->files[0]).text) != 0)
        return listing_fail(collecting->folder,
                            choice ? "several series have that number, so choose one by its UID"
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
            TRY(folder_visit(collecting->folder, index->entries[i].name, collecting->choice,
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
    corelane_status status = folder_walk(folder, choice, collect_file, collecting, err);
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
        return listing_fail(collecting->folder, cause, err);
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
    dicom_file_free(file);
    return status;
}

void series_clear(struct series *series) {
    for (size_t i = 0; i < series->count; i++)
        dicom_file_free(series->files[i]);
    free(series->files);
    *series = (struct series){0};
}
