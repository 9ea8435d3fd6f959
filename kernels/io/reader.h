/* One file and its format. Messages here leave naming the file to the caller.
 *
 * A format decodes to a C-contiguous array in the file's own order: (C, Z, Y, X) for NIfTI, and
 * (H, W, C) for a picture. `axes` says how the tensor lies over that array, so nothing is moved. */
#pragma once

#include "kernels/call.h"
#include "kernels/io/input.h"
#include "proto/warnings.h"

/* Values of `channel_dim` that are not an axis. */
enum { CHANNEL_DIM_UNSET = 100, CHANNEL_DIM_NONE, CHANNEL_DIM_AUTO, CHANNEL_DIM_USUAL };

struct read_options {
    bool is_label;
    bool applies_exif;
    bool transposes_pictures;
    bool keeps_palette;
    int channel_dim;
    int thread_count;
    struct warnings *warnings;
};

/* Elements that lie side by side, in the file or in its gzip contents. */
struct raw_layout {
    int64_t offset_bytes;
    corelane_dtype dtype;
    int samples; /* 3 or 4 for colour voxels, whose samples become channels; else 1 */
    bool is_swapped;
    bool is_scaled;
    double slope, intercept;
};

struct reader;

/* Writes at least the elements of the stored array that lie in `window`. */
typedef corelane_status reader_decode_fn(const struct reader *reader, const struct box *window,
                                         void *memory, void *scratch, corelane_threads *threads,
                                         corelane_error *err);

struct reader {
    struct read_options options;
    struct input input;
    bool is_gzip;
    char *pair_path; /* the other file of a .hdr and .img pair */

    /* Set by the format. */
    corelane_view stored;                /* its affine is the tensor's */
    int axes[CORELANE_MAX_DIMS];         /* the stored axis of each of the tensor's */
    bool is_reversed[CORELANE_MAX_DIMS]; /* by stored axis */
    bool is_array;                       /* npy, which has no channel axis but by `channel_dim` */
    bool has_channels;                   /* the file has an axis for them, perhaps of length 1 */
    size_t scratch_bytes;
    reader_decode_fn *decode;
    struct raw_layout raw;
};

/* Reads the header. Close the reader whether or not this succeeds. */
corelane_status reader_open(struct reader *reader, const char *path,
                            const struct read_options *options, corelane_error *err);
void reader_close(struct reader *reader);

/* The tensor over the stored array, with no data, and where in the array its first element is. */
corelane_view reader_view(const struct reader *reader, int64_t *offset_bytes);

/* Fills the stored array. `window` is in the tensor's axes, or NULL for all of it. */
corelane_status reader_read(struct reader *reader, const struct box *window, void *memory,
                            void *scratch, corelane_threads *threads, corelane_error *err);

/* ---- For the formats ---- */

/* The first bytes of the contents, unpacked if the file is gzip. `to` is padded with zeros. */
corelane_status reader_peek(const struct reader *reader, void *to, size_t bytes, size_t *done,
                            corelane_error *err);

/* Sets `stored`, and `axes` to the same order. */
corelane_status reader_set_stored(struct reader *reader, corelane_dtype dtype, int ndim,
                                  const int64_t *shape, corelane_error *err);

/* The same for interleaved pixels, turned by an EXIF orientation (1 to 8). */
corelane_status reader_set_picture(struct reader *reader, corelane_dtype dtype, int64_t height,
                                   int64_t width, int channels, int orientation,
                                   corelane_error *err);

/* Once `stored` and `raw` are set: checks that the file can hold them, and sets the rest. */
corelane_status raw_open(struct reader *reader, corelane_error *err);

/* Enough of the contents to tell the formats apart, and a whole NIfTI-2 header. */
#define READER_HEAD_BYTES 544

bool nifti_has_magic(const uint8_t *head);
corelane_status nifti_open(struct reader *reader, const uint8_t *head, size_t head_bytes,
                           bool *is_pair, corelane_error *err);
corelane_status npy_open(struct reader *reader, const uint8_t *head, size_t head_bytes,
                         corelane_error *err);
corelane_status jpeg_open(struct reader *reader, corelane_error *err);
corelane_status png_open(struct reader *reader, corelane_error *err);

/* The orientation in EXIF data that starts at its TIFF header; 1 if it has no valid one. */
int exif_orientation(const uint8_t *tiff, size_t bytes);
