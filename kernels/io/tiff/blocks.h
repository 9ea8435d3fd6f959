/* An open TIFF, and reading a box of it from just the tiles or strips that hold it. */
#pragma once

#include "kernels/io/reader.h"
#include "kernels/io/tiff/page.h"

/* Where one plane's page is. */
struct plane_place {
    uint64_t directory_offset;
    int64_t shift_bytes; /* from that page's pixels, if one directory stands for many planes */
};

/* The reader's `state`. */
struct tiff_stack {
    struct page_layout page;
    enum page_colour colour;
    corelane_dtype sample_dtype;
    int64_t slices;
    /* Slices vary fastest, then channels, then frames. Each plane has all of a page's samples. */
    struct plane_place *planes;
    int channel_axis, y_axis, x_axis, z_axis; /* of the stored array; z_axis may be -1 */
    struct tiff_handle **handles;             /* for each thread, or NULL until it needs one */
    int handle_count;
};

/* Opens the thread's handle if need be. First make room for it, while no other thread reads. */
corelane_status tiff_stack_make_room(struct tiff_stack *stack, int thread_count,
                                     corelane_error *err);
corelane_status tiff_stack_handle(struct reader *reader, int thread, struct tiff_handle **handle,
                                  corelane_error *err);

/* For the descriptor. */
struct read_plan tiff_plan_read(const struct reader *reader, const corelane_box *box,
                                int thread_count);
corelane_status tiff_read_box(struct reader *reader, const corelane_box *box, void *memory,
                              void *scratch, corelane_threads *threads, corelane_error *err);
void tiff_close(struct reader *reader);
