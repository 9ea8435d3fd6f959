/* Gives each output its place: in the frame, in shared memory or in a file. */
#pragma once

#include <jansson.h>

#include "worker/bind/endpoints.h"
#include "worker/pull/demand.h"
#include "worker/value.h"

/* Those of a whole job. Starts as zero, but for the first four members. */
struct outputs {
    struct job_scope *scope;
    const struct endpoints *endpoints;
    struct writer *list, *notes; /* of struct output, and a buffer; both are borrowed */
    uint64_t block_bytes, inline_bytes;
    size_t note_bytes;
    json_t *millimetres; /* in a dry run, the unit of each key that has one; else NULL */
    int32_t patch_count; /* that the samples so far have given */
};

/* Those of one sample or patch, each with the demand that fills it. */
struct delivery {
    struct demand *demands;
    struct placed_output *placements;
    size_t count;
};

/* Chooses each output's place, and the demand that fills it. A job that `is_split` cannot put
 * outputs in the frame. Close the delivery even after a failure. */
corelane_status outputs_place(struct outputs *outputs, const struct sample *sample, bool is_split,
                              struct delivery *delivery, corelane_error *err);

/* Lists the delivery's outputs, once it is known where the job's block is. */
corelane_status outputs_list(struct outputs *outputs, const struct delivery *delivery,
                             struct block block, char *block_data, corelane_error *err);

void delivery_close(struct delivery *delivery);
