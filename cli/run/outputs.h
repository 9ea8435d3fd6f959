/* Which files a run writes. */
#pragma once

#include "batch.h"

struct outputs {
    struct output {
        const char *key;
        int patch; /* -1 for none */
        char *path;
        const char *name;  /* the part of `path` below the output folder */
        const char *input; /* the file that it is named after */
        const char *lead;  /* the file that its sample is named after */
    } * files;
    size_t count;
};

/* A sample's destinations or, with `as_written`, the files that these become: one for each patch.
 */
struct outputs outputs_list(const struct batch *batch, size_t sample, bool as_written);
void outputs_free(struct outputs *outputs);

/* Refuses two outputs with one name, and an output that is an input. Returns an exit status. */
int outputs_check(const struct batch *batch);
