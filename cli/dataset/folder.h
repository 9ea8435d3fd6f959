/* The image files in a folder and below it. */
#pragma once

#include "filter.h"

#define FOLDER_MAX_DEPTH 64

struct listing {
    char **names; /* relative to the folder, in the order of listing_compare */
    size_t count;
};

struct listing_rules {
    const char *skip;      /* a folder, or NULL */
    struct filter *filter; /* the folders that it excludes are not entered */
};

/* Leaves out hidden files and folders, and other formats (with a warning for images). Follows
 * links. A folder with no image is an error, unless part of it was excluded. */
bool listing_read(const char *folder, const struct listing_rules *rules, struct listing *listing,
                  corelane_error *err);
void listing_free(struct listing *listing);

/* Whether a folder's files seem to be DICOM. */
bool folder_holds_dicom(const char *folder);

/* Orders names without their suffixes, so 0 means that two files pair. */
int listing_compare(const char *one, const char *other);
