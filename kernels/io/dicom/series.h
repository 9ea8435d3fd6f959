/* The files of one series, found by their contents. Subfolders and hidden files do not count. */
#pragma once

#include "kernels/io/dicom/file.h"
#include "proto/warnings.h"

/* It owns its files, each of which has pixels. All zeros is an empty series. */
struct series {
    struct dicom_file **files; /* in order of their names */
    size_t count;
    int64_t frame_count;
};

/* `choice` is a series' UID or number, or NULL for the only one. Clear the series either way. */
corelane_status series_read_folder(struct series *series, const char *folder, const char *choice,
                                   struct warnings *warnings, corelane_error *err);
corelane_status series_read_file(struct series *series, const struct input *input,
                                 const char *choice, corelane_error *err);
void series_clear(struct series *series);
