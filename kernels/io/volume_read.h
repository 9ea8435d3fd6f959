/* What the readers of NRRD and MetaImage share: a text header, and then elements that lie side by
 * side, in the same file or in one that the header names. */
#pragma once

#include "kernels/io/placement.h"
#include "kernels/io/raw_read.h"
#include "kernels/io/text_header.h"

#define VOLUME_MAX_AXES PLACEMENT_MAX_RANK
#define SKIP_TO_LAST_BYTES (-1)

/* The file's axes, fastest first. Up to three are spatial, and the others become the channels. */
struct volume_axes {
    int count;
    int64_t lengths[VOLUME_MAX_AXES];
    bool is_spatial[VOLUME_MAX_AXES];
};

/* Where the elements are. */
struct volume_data {
    const char *file_name; /* as seen from the header's folder; NULL if they are attached */
    int64_t offset_bytes;
    int64_t skipped_lines; /* after that offset */
    bool is_compressed;    /* as gzip or zlib, from there on */
    int64_t skipped_bytes; /* once unpacked; or SKIP_TO_LAST_BYTES */
};

/* Sets the affine's unit, with a warning if the name is neither known nor "". */
void volume_set_unit(struct reader *reader, const char *name);

/* Once `raw` has its type: sets `stored` and `axes`. */
corelane_status volume_set_axes(struct reader *reader, const struct volume_axes *axes,
                                corelane_error *err);

/* Then finds the elements, and checks that their file can hold them. */
corelane_status volume_open_data(struct reader *reader, const struct volume_data *data,
                                 corelane_error *err);

/* For the descriptors. They are raw_read.h's, but also read elements that are written out as text.
 */
struct read_plan volume_plan_read(const struct reader *reader, const corelane_box *box,
                                  int thread_count);
corelane_status volume_read_box(struct reader *reader, const corelane_box *box, void *memory,
                                void *scratch, corelane_threads *threads, corelane_error *err);
