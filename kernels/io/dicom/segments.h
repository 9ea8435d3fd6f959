/* A segmentation (SEG) has a frame only where a segment has something, and says where each lies. */
#pragma once

#include "kernels/io/dicom/pixels.h"
#include "kernels/io/dicom/volume.h"

/* Where a frame's first pixel lies in the stored array. */
struct segment_place {
    int64_t slice, top, left;
    const struct dicom_frame *frame;
};

struct segments {
    struct segment_place *places; /* in order of slice, and then of segment */
    int64_t count;
    enum segment_layout layout;
    int64_t channels;
    corelane_dtype dtype;
};

/* Describes the reader's tensor, on the least grid that holds the gathered frames. Clear the
 * segments either way. */
corelane_status segments_open(struct segments *segments, struct dicom_volume *volume,
                              struct reader *reader, corelane_error *err);

/* Describes it again on an image's grid, whose axes may have any order and direction. If a frame's
 * pixels are not voxels of that grid, it says why and changes nothing. */
corelane_status segments_place(struct segments *segments, const corelane_view *grid,
                               struct reader *reader, corelane_error *err);

/* Fills one slice of a box of the stored array, in all the box's channels. */
corelane_status segments_read_slice(const struct segments *segments, struct frame_decoder *decoder,
                                    const corelane_box *box, int64_t slice, uint8_t *memory,
                                    corelane_error *err);

void segments_clear(struct segments *segments);
