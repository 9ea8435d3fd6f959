/* Which files a run writes. */
#pragma once

#include "batch.h"

struct output_files {
    struct output_file {
        const char *key;
        int patch; /* -1 for none */
        char *path;
        const char *name;  /* the part of `path` below the output folder */
        const char *input; /* the file that it is named after */
        const char *lead;  /* the file that its sample is named after */
    } * files;
    size_t count;
};

/* The files that a sample writes. */
struct output_files outputs_list(const struct batch *batch, size_t sample);

/* The same if it has this many patches. 0 gives its job's destinations, which patches number. */
struct output_files outputs_for_patches(const struct batch *batch, size_t sample, int patch_count);
void outputs_free(struct output_files *outputs);

/* Refuses two outputs with one name, and an output that is an input or lies inside one. Returns
 * an exit status. */
int outputs_check(const struct batch *batch);
