/* A strided view as one run of elements, read a block at a time. */
#pragma once

#include "kernels/pointwise/walk.h"

#define BLOCK_LENGTH 2048

/* Room for a block of any type. */
struct block_room {
    _Alignas(64) char bytes[BLOCK_LENGTH * 8];
};

struct flat {
    struct walk walk;
    const char *data;
    corelane_dtype dtype;
    int64_t count;
};

/* Numbers the elements as they would lie after view_set_strides_like(copy, model). */
void flat_init(struct flat *flat, const corelane_view *view, const corelane_view *model);

/* The first channel of a stencil's input, with its elements in the order of the output's. */
void flat_of_work(struct flat *flat, const corelane_work *work);

/* Where element `place` of that goes in one of the channels of the work's box. */
void *flat_output(const corelane_work *work, int64_t channel, int64_t place);

int64_t flat_block_count(const struct flat *flat);
int64_t flat_block_length(const struct flat *flat, int64_t block);

/* The block's elements as `dtype`, side by side: in the view itself, or else in `room`. */
const void *flat_read(const struct flat *flat, int64_t block, corelane_dtype dtype,
                      struct block_room *room);

/* Whether the view has long runs of adjacent elements of this type, which are best read in place.
 */
bool flat_has_runs(const struct flat *flat, corelane_dtype dtype);

/* Where element `first` of such a view lies. Cuts `*count` down to what is left of its run. */
const char *flat_run(const struct flat *flat, int64_t first, int64_t *count);

/* One index of axis 0, which the result keeps with a length of 1. */
corelane_view channel_view(const corelane_view *view, int64_t channel);
