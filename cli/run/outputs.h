/* Which files a run writes. */
#pragma once

#include "batch.h"

struct sample_outputs {
    struct sample_output {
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
struct sample_outputs outputs_list(const struct batch *batch, size_t sample);

/* The same if it has this many patches. 0 gives its job's destinations, which patches number. */
struct sample_outputs outputs_for_patches(const struct batch *batch, size_t sample,
                                          int patch_count);
void outputs_free(struct sample_outputs *outputs);

/* Refuses two outputs with one name, and an output that is an input or lies inside one. Returns
 * an exit status. */
int outputs_check(const struct batch *batch);
