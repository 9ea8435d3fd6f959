/* Which series a folder holds, for a program or for an error message. */
#pragma once

#include <jansson.h>
#include <limits.h>

#include "kernels/io/dicom/file.h"

/* What tells one series from another: its UID, or its number if that is empty. */
struct series_key {
    char text[NAME_MAX + 2];
};
struct series_key series_key_of(const struct dicom_file *file);

/* What the operation list_series gives. Its time grows as the files do, and its memory only as the
 * series do. */
corelane_status listing_make(const char *folder, json_t **list, corelane_error *err);

/* Fails with `cause`, and as many of the folder's series as fit in a message. */
corelane_status listing_fail(const char *folder, const char *cause, corelane_error *err);
