/* A file format is one descriptor, and one table lists them all. Every message and list of
 * suffixes comes from that table. A descriptor's functions leave naming the file to their caller.
 */
#pragma once

#include <jansson.h>
#include <limits.h>

#include "kernels/io/monai_readers.h"
#include "kernels/io/source.h"
#include "kernels/io/suffix.h"

/* Enough of a file's contents to tell the formats apart, and a whole NIfTI-2 header. */
#define FORMAT_HEAD_BYTES 544

/* The start of a file's contents, unpacked if the file is gzip. Zeros follow the first `bytes`. */
struct file_head {
    uint8_t data[FORMAT_HEAD_BYTES];
    size_t bytes;
};

struct reader;      /* see reader.h */
struct file_writer; /* see writer.h */

/* How a format is written, under each of its SUFFIX_WHOLE suffixes. */
struct format_writer {
    /* Checks that the format can hold the writer's view, and sets the rest of the writer. */
    corelane_status (*plan)(struct file_writer *writer, corelane_error *err);
    corelane_status (*begin)(struct file_writer *writer, corelane_error *err);
    /* Takes the file's next elements, which are one or more whole rows of `row_bytes`. */
    corelane_status (*write)(struct file_writer *writer, const uint8_t *data, size_t bytes,
                             corelane_threads *threads, corelane_error *err);
    corelane_status (*finish)(struct file_writer *writer, corelane_threads *threads,
                              corelane_error *err);
    /* Optional. It follows every call of `begin`, whatever has failed. */
    void (*close)(struct file_writer *writer);
    /* Set if the output is a folder. Fails unless what is at the path may be replaced whole. */
    corelane_status (*check_occupant)(const char *path, corelane_error *err);
};

struct format {
    const char *name;
    const struct format_suffix *suffixes; /* the last has no text */
    bool is_picture;                      /* it holds 2-D pixels of a few integer types */
    int max_shrink;         /* it can decode a picture smaller by the powers of two up to this */
    bool reads_gzip;        /* its files are also found inside gzip */
    unsigned monai_readers; /* those that can read it, as enum monai_reader */

    /* These tell the command and the loader what an input is, so that they need not open it. */
    bool is_primary;        /* beside such files, other formats in a folder count as strays */
    bool is_self_contained; /* a file never names another, though it may be half of a pair */
    /* A folder that has one of these names is one tensor, with all below it. Those files in the
     * folders around it may describe it too. NULL ends the list. */
    const char *const *folder_markers;
    /* If set, the files of one folder are the slices of one tensor. A slice has one of the
     * suffixes, or else this text at `slice_signature_at`. */
    const char *slice_signature;
    int slice_signature_at;

    /* The contents decide an input's format, and never the name. */
    bool (*probe)(const struct file_head *head);
    /* Reads the header and describes the tensor. For a folder, the head is empty. */
    corelane_status (*open)(struct reader *reader, const struct file_head *head,
                            corelane_error *err);
    /* These two are as in source.h, but the box is in the stored axes and is never empty. */
    struct read_plan (*plan_read)(const struct reader *reader, const corelane_box *box,
                                  int thread_count);
    corelane_status (*read_box)(struct reader *reader, const corelane_box *box, void *memory,
                                void *scratch, corelane_threads *threads, corelane_error *err);

    /* The rest are optional. */
    void (*close)(struct reader *reader); /* follows every call of `open` */
    bool (*claims_folder)(const char *path);
    /* Calls `visit` for each file that the tensor is made of. By default those are the one named
     * and `partner_path`, or all the files below a folder. */
    void (*list_files)(const struct reader *reader, source_file_fn *visit, void *context);
    /* For a format with a `slice_signature`: the operation list_series. The caller owns the list,
     * also after a failure. */
    corelane_status (*list_series)(const char *folder, json_t **list, corelane_error *err);
    /* For a reader that `wants_grid`: describes the tensor again, on that grid. If it does not fit
     * there, this says why and changes nothing. */
    corelane_status (*place_on_grid)(struct reader *reader, const corelane_view *grid,
                                     corelane_error *err);
    const struct format_writer *writer;
    struct format_module *module; /* see module.h */
};

extern const struct format format_nifti, format_npy, format_jpeg, format_png;
extern const struct format format_dicom;
extern const struct format format_webp, format_nrrd, format_metaimage, format_tiff;
extern const struct format format_zarr;
extern const struct format_writer nifti_writer, npy_writer, jpeg_writer, png_writer;
extern const struct format_writer nrrd_writer, metaimage_writer;

/* Ends with NULL. */
extern const struct format *const format_table[];

/* The longest of the known suffixes that the path ends in, and its format; or NULL. */
const struct format_suffix *format_find_suffix(const char *path, const struct format **format);

/* Both give the format, with its module loaded, or an error that says what the file is and what
 * would be accepted. */
corelane_status format_for_input(const struct file_head *head, bool is_gzip,
                                 const struct format **format, corelane_error *err);
corelane_status format_for_output(const char *path, const struct format **format,
                                  corelane_error *err);

/* The `formats` member of the catalogue's entries for `load` and `save`. */
json_t *format_report_inputs(void);
json_t *format_report_outputs(void);
