/* The tags that we read from a file, before any is checked against another. */
#pragma once

#include "kernels/io/dicom/file.h"

struct fragment {
    int64_t at; /* of its header */
    uint32_t bytes;
    bool starts_stream; /* it begins with a codec's first marker */
};

/* A number that is absent is NaN. */
struct tags {
    char syntax[DICOM_TEXT_BYTES], photometric[17], segmentation_type[17];
    bool is_mosaic, has_segmented_palette;
    double rows, columns, samples, planar, frames;
    double bits, stored_bits, high_bit, is_signed;
    double dose_scaling;

    struct frame_info common;   /* from the top level, and then the shared functional groups */
    struct dicom_frame *groups; /* one for each per-frame functional group */
    int32_t group_count;

    double *frame_offsets; /* an RT dose's */
    int frame_offset_count;
    uint8_t *siemens_header;
    size_t siemens_header_bytes;

    uint32_t pixel_tag; /* 0 if there are no pixels */
    bool has_fragments, has_words;
    struct fragment *fragments; /* after the offset table */
    int32_t fragment_count;
    uint32_t *offsets;
    size_t offset_count;
};

#define SYNTAX_IMPLICIT "1.2.840.10008.1.2"
#define SYNTAX_EXPLICIT SYNTAX_IMPLICIT ".1"
#define SYNTAX_DEFLATED SYNTAX_IMPLICIT ".1.99"
#define SYNTAX_BIG_ENDIAN SYNTAX_IMPLICIT ".2"

#define TAG_FLOAT_PIXELS 0x7FE00008
#define TAG_DOUBLE_PIXELS 0x7FE00009
#define TAG_PIXELS 0x7FE00010

/* What needs no checking goes straight to `file`. Clear the tags whether or not this succeeds. */
corelane_status tags_read(struct tags *tags, struct dicom_file *file, const struct input *input,
                          const char *choice, corelane_error *err);
void tags_clear(struct tags *tags);
