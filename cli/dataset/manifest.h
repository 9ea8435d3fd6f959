/* Manifests: CSV or TSV with a column for each key, JSON lists, and the Decathlon's dataset.json.
 */
#pragma once

#include "dataset.h"
#include "sections.h"

#define MANIFEST_MAX_BYTES ((size_t)1 << 30)

struct manifest {
    const char *name;    /* for messages */
    const char *folder;  /* what relative paths start from */
    const char *section; /* the one list of a JSON object to read; NULL for all */
    struct dataset *dataset;
    const json_t *pipeline;                     /* its sections, or NULL */
    bool (*is_source_folder)(const char *path); /* whether it is one tensor; may be NULL */
};

/* Adds the samples in `bytes`, whose content decides the format. Keys are put in lower case.
 * It touches no file itself. After a failure the dataset may only be freed. */
bool manifest_parse(const struct manifest *manifest, const char *bytes, size_t count,
                    corelane_error *err);

/* Whether the bytes start with UTF-16's byte order mark, as what PowerShell redirects does. */
bool manifest_is_utf16(const char *bytes, size_t count);

/* The text in UTF-8, for the caller to free. NULL if the bytes are not text. */
char *manifest_decode(const char *bytes, size_t count);

/* The two formats, given UTF-8 text, and what they share. */
bool table_parse(const struct manifest *manifest, const char *text, corelane_error *err);
bool list_parse(const struct manifest *manifest, char *text, corelane_error *err);
/* Python writes a missing number as NaN, which JSON lacks. This makes it, and the infinities, an
 * empty string of the same width, so that columns in messages stay right. */
void list_blank_non_numbers(char *text);
bool manifest_is_file(const char *value);
/* Whether a value with no known suffix names a folder that is one tensor. Beside an image's file,
 * such a folder more likely says where that came from, so then it counts only as a label. */
bool manifest_is_folder(const struct manifest *manifest, const char *key, const char *value,
                        bool has_image_file);
bool manifest_slot(const struct manifest *manifest, const char *name, struct key_slot *slot,
                   corelane_error *err);
/* Takes `plain`, an object of the sample's plain values. */
bool manifest_end_sample(const struct manifest *manifest, json_t *plain, corelane_error *err);
