/* What one DICOM file's header says of its frames. Of the patient it keeps only two checksums,
 * which never leave the worker's memory. */
#pragma once

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/io/dicom/codec.h"
#include "kernels/io/dicom/patient.h"
#include "kernels/io/input.h"

#define DICOM_MAX_FRAMES (1 << 18) /* in a file, and in a series */
#define DICOM_MAX_FRAME_BYTES (1 << 30)
#define DICOM_TEXT_BYTES 65 /* a UID or a description, and a zero */

enum dicom_colour {
    COLOUR_GREY,
    COLOUR_INVERTED_GREY,
    COLOUR_PALETTE,
    COLOUR_RGB,
    COLOUR_YBR,
    COLOUR_YBR_422
};

enum dicom_segmentation { SEGMENTS_NONE, SEGMENTS_BINARY, SEGMENTS_FRACTIONAL, SEGMENTS_LABELMAP };

/* What tells the repeats of one position apart, in the order in which it sorts them. */
enum repeat_key {
    KEY_TEMPORAL_POSITION,
    KEY_ECHO_NUMBER,
    KEY_ECHO_TIME,
    KEY_B_VALUE,
    KEY_COMPONENT, /* magnitude, real, imaginary or phase */
    KEY_TRIGGER_TIME,
    KEY_ACQUISITION_DATE,
    KEY_ACQUISITION_TIME,
    KEY_INSTANCE_NUMBER,
    REPEAT_KEYS
};

/* The numbers that may differ from frame to frame. One that is absent is NaN. */
struct frame_info {
    double position[3];       /* of the first pixel's centre, in LPS */
    double orientation[6];    /* along a row, and then down a column */
    double stated_lengths[2]; /* of those two directions, which have been scaled to 1 */
    double spacing[2];        /* between rows, and then between columns */
    double thickness, between;
    double slope, intercept;
    double segment;
    double repetition_ms;
    double keys[REPEAT_KEYS];
};

struct dicom_file;

/* One slice. The tiles of a mosaic are frames that share their stored pixels. */
struct dicom_frame {
    struct frame_info info;
    const struct dicom_file *file;
    int32_t index;     /* of the stored frame, from 0 */
    int32_t top, left; /* of a tile */
    int64_t at, end;   /* of its compressed fragments, with their headers */
    double depth;      /* along the normal; set when frames are sorted */
};

struct lookup_table {
    double descriptor[3]; /* as stored: the entries, the first value that is mapped, the bits */
    int32_t count, first;
    uint16_t *entries;
    size_t stored_bytes;
};

struct dicom_file {
    char *name;           /* in its folder; NULL for a reader's own input */
    struct stat identity; /* when the header was read */

    char series_uid[DICOM_TEXT_BYTES], instance_uid[DICOM_TEXT_BYTES], class_uid[DICOM_TEXT_BYTES];
    char world_uid[DICOM_TEXT_BYTES];      /* the frame of reference */
    char referenced_uid[DICOM_TEXT_BYTES]; /* of the series that a segmentation was drawn on */
    char modality[17], description[DICOM_TEXT_BYTES];
    struct patient patient;
    double series_number, imager_spacing[2];
    bool is_localizer, is_secondary, is_capture, is_index, has_groups;
    bool has_series; /* the header got as far as its UID, which an anonymiser may have emptied */
    bool is_passed_over; /* it belongs to another series than the chosen one */

    enum dicom_codec codec;
    enum dicom_colour colour;
    enum dicom_segmentation segmentation;
    bool is_big_endian, is_planar;
    int32_t rows, columns, samples;     /* of a stored frame */
    int32_t height, width;              /* of a slice, which differ for a mosaic */
    int32_t bits, stored_bits, low_bit; /* allocated; of those, used; and where they start */
    corelane_dtype dtype;               /* of a word, which holds one sample */
    int32_t segment_count;              /* the highest segment number */
    double full_fraction;
    struct lookup_table tables[3]; /* a palette, or a modality table alone */

    int64_t deflated_at, pixels_at, pixels_bytes;
    uint8_t *unpacked;          /* see pixels_unpack */
    struct dicom_frame *frames; /* none unless the file has pixels */
    int32_t frame_count, stored_frame_count;
};

/* Whether `choice` is the series' UID or number. */
static inline bool dicom_file_is_chosen(const struct dicom_file *file, const char *choice) {
    char *end;
    long long number = strtoll(choice, &end, 10);
    return strcmp(choice, file->series_uid) == 0 ||
           (end != choice && !*end && (double)number == file->series_number);
}

/* Reads the header into a file that starts as zeros. Where `choice` names another series, it stops
 * as soon as it knows. After a failure the file has what came before the fault. */
corelane_status dicom_file_read(struct dicom_file *file, const struct input *input,
                                const char *choice, corelane_error *err);

/* Frees a file that is on the heap, with all that it holds. Takes NULL. */
void dicom_file_free(struct dicom_file *file);

static inline bool frame_is_placed(const struct dicom_frame *frame) {
    const struct frame_info *info = &frame->info;
    return !isnan(info->position[0] + info->orientation[0] + info->spacing[0]);
}

/* "I10", "frame 3 of I10" or "frame 3". Use as frame_name(frame).text within one expression. */
struct frame_name {
    char text[128];
};
struct frame_name frame_name(const struct dicom_frame *frame);
