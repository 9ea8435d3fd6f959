/* Finds a task's inputs and destinations in the frame, in shared memory and on disk. */
#pragma once

#include "proto/message.h"
#include "worker/scope.h"

struct endpoint {
    const struct ref *ref;
    corelane_view view;
    struct block block;                  /* that the view spans, if it is shared */
    const struct provenance *provenance; /* or NULL */
    const struct output *output;         /* of a dependency, once that is known */
    struct span mapping;
    struct source *source;
    const corelane_arg *const *file_args;
};

/* Starts as zero. */
struct endpoints {
    struct endpoint *inputs, *destinations;
    size_t input_count, destination_count;
    int32_t patch_count; /* above 0 if the inputs are that many patches, each with the same keys */
};

/* Reads the headers of files, and no data. Closing is needed even after a failure. */
corelane_status endpoints_open(struct endpoints *endpoints, struct job_scope *scope,
                               const struct dispatch *dispatch, struct mappings *mappings,
                               corelane_error *err);
void endpoints_close(struct endpoints *endpoints);

/* The same, with only the inputs of one patch. */
struct endpoints endpoints_of_patch(const struct endpoints *endpoints, int32_t patch);

/* An input that has no key of its own is the image. */
static inline const char *input_key(const struct ref *ref) {
    return ref->key ? ref->key : "image";
}

/* The destination for the output with this key, or NULL. One that has no key takes the job's first
 * output. */
const struct endpoint *destination_find(const struct endpoints *endpoints, const char *key,
                                        bool is_first);
