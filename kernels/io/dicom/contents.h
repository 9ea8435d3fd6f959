/* A DICOM file's bytes as its elements count them. In the deflated transfer syntax, all that
 * follows the meta group is one raw deflate stream, and offsets go on into what that unpacks to. */
#pragma once

#include <zlib.h>

#include "kernels/io/input.h"

/* Start with the first two members set and the rest zero. */
struct contents {
    const struct input *input;
    int64_t deflated_at; /* 0 unless the file is deflated */

    z_stream zlib;
    int64_t position, fetched; /* in the contents and in the file; 0 before unpacking starts */
    uint8_t packed[4096];
};

/* Gives fewer than `bytes` only at the end. A deflated file is cheap to read only onwards. */
corelane_status contents_read_some(struct contents *contents, int64_t offset, void *to,
                                   size_t bytes, size_t *done, corelane_error *err);
corelane_status contents_read(struct contents *contents, int64_t offset, void *to, size_t bytes,
                              corelane_error *err);

/* The size of the contents or, for a deflated file, the most that it can be. */
int64_t contents_most_bytes(const struct contents *contents);

void contents_close(struct contents *contents);

#define fail_cut_short(err) fail(err, CORELANE_FORMAT, "the DICOM file is cut short")
