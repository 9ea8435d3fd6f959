/* The formats that can be written. Messages here leave naming the file to the caller. */
#pragma once

#include "kernels/io/output.h"
#include "kernels/io/payload.h"

#define WRITER_HEADER_BYTES 544

struct file_writer;
typedef corelane_status writer_encode_fn(struct file_writer *writer, struct output_file *output,
                                         void *scratch, corelane_threads *threads,
                                         corelane_error *err);

struct file_writer {
    int thread_count;
    int quality;

    /* Set by the format. */
    struct payload payload;
    uint8_t header[WRITER_HEADER_BYTES];
    size_t header_bytes;
    size_t scratch_bytes;
    writer_encode_fn *encode;
};

/* Each checks that the format can hold the view, whose data it does not read. These two set only
 * the header and the payload, for the caller to write plain or through gzip. */
corelane_status nifti_plan(struct file_writer *writer, const corelane_view *view,
                           corelane_error *err);
corelane_status npy_plan(struct file_writer *writer, const corelane_view *view,
                         corelane_error *err);
void gzip_plan(struct file_writer *writer);

corelane_status jpeg_plan(struct file_writer *writer, const corelane_view *view,
                          corelane_error *err);
corelane_status png_plan(struct file_writer *writer, const corelane_view *view,
                         corelane_error *err);

/* For pictures: checks the shape, and sets the payload to (H, W, C) and scratch for some rows.
 * Bit n of `channel_counts` allows n channels. */
corelane_status picture_plan(struct file_writer *writer, const corelane_view *view,
                             const char *format, unsigned channel_counts, int64_t max_side,
                             corelane_error *err);

/* Refuses the view's type, and says how to get one that shows the same picture. `held` lists the
 * types that the format has. */
corelane_status picture_refuse_type(const corelane_view *view, const char *format, const char *held,
                                    corelane_error *err);

/* The interleaved pixels of a row. Calls go from the top down, with the same scratch. */
uint8_t *picture_row(const struct file_writer *writer, int64_t row, void *scratch);
