/* Gets a frame's stored pixels out of its file, as words in our byte order. A colour pixel's three
 * words lie side by side and are RGB. A single bit becomes a byte. */
#pragma once

#include "kernels/io/dicom/file.h"
#include "kernels/io/reader.h"

#define PIXELS_OPEN_NS 4000 /* for each frame that is read, however little of it */

/* What reading any one of some frames takes. Start it at zero. */
struct pixel_needs {
    int64_t rows, row_bytes;           /* of the words */
    int64_t packed_bytes;              /* of what must be unpacked into them */
    bool is_whole;                     /* some frames cannot be read by the row */
    double frame_ns, frame_file_bytes; /* the means over the frames, once they are all added */
    int64_t count;
};

void pixel_needs_add(struct pixel_needs *needs, const struct dicom_frame *frame);

/* One thread's open file and buffers. It lies at the start of its scratch. */
struct frame_decoder;

/* The scratch of a decoder that is asked for at most `rows` at a time. A multiple of 64. */
size_t decoder_bytes(const struct pixel_needs *needs, int64_t rows);
struct frame_decoder *decoder_start(void *scratch, const struct reader *reader,
                                    const struct pixel_needs *needs);
void decoder_close(struct frame_decoder *decoder);

/* `*words` is the start of stored row `begin`, and lasts until the next call. A failure's message
 * names the frame. */
corelane_status decoder_read(struct frame_decoder *decoder, const struct dicom_frame *frame,
                             int64_t begin, int64_t end, const uint8_t **words,
                             corelane_error *err);

/* A deflated file can only be read onwards, so one of several frames is kept in memory from its
 * first read on. Call this before several threads read it. It does nothing for other files. */
corelane_status pixels_unpack(struct frame_decoder *decoder, struct dicom_file *file,
                              corelane_error *err);
