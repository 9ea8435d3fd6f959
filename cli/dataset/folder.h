/* The inputs in a folder and below it. Each is a file, or a folder that is one tensor: a store with
 * all that is below it, or the slices of a series. Where a folder has several series, each is
 * FOLDER/#SERIES. */
#pragma once

#include "filter.h"

#define FOLDER_MAX_DEPTH 64

struct listing {
    char **names; /* relative to the folder, in the order of listing_compare; "" for itself */
    size_t count;
};

struct listing_rules {
    const char *skip;      /* a folder, or NULL */
    struct filter *filter; /* the folders that it excludes are not entered */
    corelane_pool *pool;   /* whose worker lists the series */
    const char *series;    /* only those with this UID or number count; or NULL */
    bool is_paired;        /* that series is then named by its folder, to pair with other names */
};

/* Leaves out hidden files and folders, and other formats (with a warning for images). Beside files
 * of a primary format, it leaves out the rest too, unless --include names them. Follows links. A
 * folder with no image is an error, unless part of it was excluded. */
bool listing_read(const char *folder, const struct listing_rules *rules, struct listing *listing,
                  corelane_error *err);
void listing_free(struct listing *listing);

/* Whether the folder is itself among its inputs, so that it is not the root of their names. */
bool listing_has_itself(const struct listing *listing);

/* The path of one of a folder's inputs, for the caller to free. */
char *listing_path(const char *folder, const char *name);

/* Whether the path is a folder that is one tensor with all that is below it. */
bool folder_is_store(const char *path);

/* Whether the path is a folder that is one tensor. */
bool folder_is_source(const char *path);

/* Lists the folders, at or below this one, that a worker should be asked about for their series.
 * Free the listing either way. */
bool folder_find_slices(const char *folder, struct listing *folders, corelane_error *err);

/* Orders names without their suffixes, so 0 means that two files pair. */
int listing_compare(const char *one, const char *other);
