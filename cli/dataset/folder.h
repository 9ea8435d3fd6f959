/* The image files in a folder and below it. */
#pragma once

#include <corelane.h>

#define FOLDER_MAX_DEPTH 64

struct listing {
    char **names; /* relative to the folder, in the order of listing_compare */
    size_t count;
};

/* Leaves out hidden files and folders, other formats (with a warning for images), and the folder
 * `skip`, which may be NULL. Follows links. A folder with no image is an error. */
bool listing_read(const char *folder, const char *skip, struct listing *listing,
                  corelane_error *err);
void listing_free(struct listing *listing);

/* Orders names without their suffixes, so 0 means that two files pair. */
int listing_compare(const char *one, const char *other);
