/* Finds the DICOM files of a folder by their contents, and reads their headers. */
#pragma once

#include "kernels/io/dicom/file.h"

struct found_file {
    const char *name;
    struct dicom_file *file; /* a visitor that keeps it sets this to NULL */
    bool is_empty;           /* or it may have been cut before its signature */
    corelane_error fault;    /* its status says whether the header could be read */
};

typedef corelane_status found_fn(void *context, struct found_file *found, corelane_error *err);

/* Calls `visit` for each file that is DICOM, is empty or cannot be read. Subfolders and hidden
 * files do not count. `choice` is as for dicom_file_read. */
corelane_status folder_walk(const char *folder, const char *choice, found_fn *visit, void *context,
                            corelane_error *err);

/* The same for the one file of this name. */
corelane_status folder_visit(const char *folder, const char *name, const char *choice,
                             found_fn *visit, void *context, corelane_error *err);
