/* One open file and its format. Messages here leave naming the file to the caller.
 *
 * A format decodes to a C-contiguous array in the file's own order: (C, Z, Y, X) for NIfTI, and
 * (H, W, C) for a picture. `axes` says how the tensor lies over that array, so nothing is moved. */
#pragma once

#include "kernels/io/axis_choice.h"
#include "kernels/io/facts.h"
#include "kernels/io/format.h"
#include "kernels/io/input.h"

/* Values of `channel_dim` that are not an axis. */
enum { CHANNEL_DIM_UNSET = 100, CHANNEL_DIM_NONE, CHANNEL_DIM_AUTO, CHANNEL_DIM_USUAL };

/* The choices of op_load's `segments`. */
enum segment_layout { SEGMENTS_AS_NUMBERS, SEGMENTS_AS_HIGHEST, SEGMENTS_AS_CHANNELS };

struct read_options {
    bool is_label;
    bool applies_exif;
    bool transposes_pictures;
    bool keeps_palette;
    int channel_dim;
    int monai_channel_dim;
    struct monai_readers monai_readers;
    const char *series; /* its UID or number, or NULL */
    bool inverts_monochrome1;
    enum segment_layout segment_layout;
    struct warnings *warnings;
};

/* A line end may follow a file's elements. Anything longer is surplus data. */
#define MAX_TRAILING_BYTES 2

enum raw_encoding { RAW_BINARY, RAW_DECIMAL, RAW_HEX };

/* Elements that lie side by side, in the file or in its gzip contents. */
struct raw_layout {
    enum raw_encoding encoding; /* raw_read.h reads only binary */
    int64_t offset_bytes;
    corelane_dtype dtype;
    /* Above 1, each voxel holds this many of the channels on stored axis 0. Never if scaled. */
    int samples;
    bool is_swapped;
    bool is_scaled;
    bool zeroes_non_finite;
    double slope, intercept;
};

struct gzip_place;

struct reader {
    const char *path; /* as the user gave it */
    struct read_options options;
    const struct format *format;
    enum monai_reader monai_reader; /* whose result the format must give, if any */
    struct input input;
    char *partner_path; /* the other file of a header and data pair, or a series' folder */

    bool is_gzip; /* or zlib: the contents are what `packed` unpacks to */
    struct packed_start packed;
    struct gzip_place *place; /* NULL before a read, and once the end is reached */
    enum { CHECKSUM_UNNEEDED, CHECKSUM_DUE, CHECKSUM_PASSED } checksum;
    bool has_surplus; /* more data follows the elements; gzip and text show it only when read */

    int shrink; /* above 0, `stored` is this many times smaller than the file's picture */

    /* Set by the format. */
    corelane_view stored; /* its affine is the tensor's */
    struct axis_choice axes;
    bool is_reversed[CORELANE_MAX_DIMS]; /* by stored axis */
    bool is_array;                       /* it has no channel axis but by `channel_dim` */
    bool has_channels;                   /* the file has an axis for them, perhaps of length 1 */
    bool is_read_whole;                  /* every box grows to all of the file */
    bool wants_grid;        /* it holds only parts of an image's grid, as a DICOM SEG does */
    int64_t contents_bytes; /* that gzip contents must at least have */
    double millimetres;
    struct fact_list facts;
    struct raw_layout raw;
    void *state;
};

void reader_close(struct reader *reader);

/* The tensor over the stored array, with no data. */
corelane_view reader_view(const struct reader *reader);

/* These are as their namesakes in source.h, but a box is never empty. */
bool reader_is_sequential(const struct reader *reader);
struct read_plan reader_plan_read(const struct reader *reader, const corelane_box *box,
                                  int thread_count);
corelane_status reader_read_box(struct reader *reader, const corelane_box *box, void *memory,
                                void *scratch, corelane_threads *threads, corelane_error *err);
corelane_status reader_verify(struct reader *reader, corelane_error *err);
void reader_list_files(const struct reader *reader, source_file_fn *visit, void *context);

/* Does nothing unless `has_surplus` is set. Call it from one thread at a time. */
void reader_warn_of_surplus(const struct reader *reader);

/* Verifies what was read, then gives up the descriptor and the decoder until the next read. */
corelane_status reader_suspend(struct reader *reader, corelane_error *err);

/* ---- For the formats ---- */

/* The first bytes of the contents, unpacked if the file is gzip. `to` is padded with zeros. */
corelane_status reader_peek(const struct reader *reader, void *to, size_t bytes, size_t *done,
                            corelane_error *err);

/* Reads exactly `bytes` of the contents. Safe from several threads at once, unless the file is
 * gzip. Then it goes on from the last read, or starts again if `offset` lies before its end. */
corelane_status reader_read_contents(struct reader *reader, int64_t offset, void *to, size_t bytes,
                                     corelane_error *err);

/* The error for a folder that stands where a file must. */
corelane_status reader_refuse_folder(corelane_error *err);

/* Moves the input from a pair's header to the file that holds the elements. */
corelane_status reader_open_data_file(struct reader *reader, corelane_error *err);

/* From now on the contents are those of the gzip or zlib data at this place in the input. */
corelane_status reader_find_packed(struct reader *reader, int64_t offset, corelane_error *err);

/* Sets `stored`, and `axes` to the same order. */
corelane_status reader_set_stored(struct reader *reader, corelane_dtype dtype, int ndim,
                                  const int64_t *shape, corelane_error *err);

/* Once `axes` give a bare array as it is: moves or adds the axis that `channel_dim` names. */
corelane_status reader_place_channels(struct reader *reader, corelane_error *err);
