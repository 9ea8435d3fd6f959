/* Noticing that an item's files have changed.
 *
 * A folder is made of all the files below it, and the metadata of any store around it. The halves
 * of a pair share a stem, and the catalogue has their suffixes. Any other header may name files of
 * its own choice, so a worker is asked for those, and is asked again when the header changes. */
#pragma once

#include <jansson.h>

#include "client/loader/items.h"

/* Starts as zero. */
struct stamps {
    corelane_pool *pool;
    char *cache_folder;     /* which may lie inside an input; or NULL */
    json_t *pairs;          /* for each format of two files, the suffixes of both */
    json_t *self_contained; /* the suffixes of the formats whose files name no others */
    json_t *markers;        /* the names of the files that mark a store */
    struct table sources;   /* the folders, and the headers that a worker was asked about */
    uint64_t round;
};

corelane_status stamps_init(struct stamps *stamps, corelane_pool *pool, const char *cache_folder,
                            corelane_error *err);
void stamps_free(struct stamps *stamps);

/* A folder may hold many files, so it is looked through only once between two calls of this. */
void stamps_begin_round(struct stamps *stamps);

/* The stamp changes when one of the files does that the item is made of. This may wait for a
 * worker. */
corelane_status stamps_of_item(struct stamps *stamps, const struct item *item, uint64_t *stamp,
                               corelane_error *err);
