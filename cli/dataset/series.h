/* The DICOM series in folders, as a worker lists them. */
#pragma once

#include <corelane.h>
#include <jansson.h>

/* The entries of the operation list_series, or NULL after a failure. */
json_t *series_ask(corelane_pool *pool, const char *folder, corelane_error *err);

/* Whether `choice` is the entry's UID or number. NULL chooses all. */
bool series_is_chosen(const json_t *entry, const char *choice);

/* The series that a pipeline's `load` section chooses for a key, for the caller to free; or NULL.
 */
char *series_choice(const json_t *sections, const char *key);

/* Whether the path is FOLDER/#SERIES. */
bool series_is_path(const char *path);
