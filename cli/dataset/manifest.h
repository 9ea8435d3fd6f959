/* A manifest is a file that lists samples. This is what the readers of its formats share. */
#pragma once

#include "dataset.h"
#include "sections.h"

#define MANIFEST_MAX_BYTES ((size_t)1 << 30)

struct dataset_manifest {
    const char *name;    /* for messages */
    const char *folder;  /* what relative paths start from */
    const char *section; /* the one list of a JSON object to read; NULL for all */
    struct dataset *dataset;
    const json_t *pipeline;                     /* its sections, or NULL */
    bool (*is_source_folder)(const char *path); /* whether it is one tensor; may be NULL */
};

/* Whether the bytes start with UTF-16's byte order mark, as what PowerShell redirects does. */
bool manifest_is_utf16(const char *bytes, size_t count);

/* The text in UTF-8 without a byte order mark, for the caller to free. NULL if the bytes are not
 * text. */
char *manifest_decode(const char *bytes, size_t count);

/* Whether a value has the suffix of an image. */
bool manifest_is_file(const char *value);

/* Whether a value with no known suffix names a folder that is one tensor. Beside an image's file,
 * such a folder more likely says where that came from, so then it counts only as a label. */
bool manifest_is_folder(const struct dataset_manifest *manifest, const char *key, const char *value,
                        bool has_image_file);

/* As dataset_slot, with the key in lower case. */
bool manifest_slot(const struct dataset_manifest *manifest, const char *name, struct key_slot *slot,
                   corelane_error *err);

/* Takes `plain`, an object of the sample's plain values. */
bool manifest_end_sample(const struct dataset_manifest *manifest, json_t *plain,
                         corelane_error *err);
