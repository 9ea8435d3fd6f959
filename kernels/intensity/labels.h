/* What the steps that make or change labels share. They work on a block of elements at a time. */
#pragma once

#include "kernels/intensity/flat.h"
#include "kernels/intensity/scan.h"
#include "kernels/pointwise/stage.h"

/* Whole numbers up to this size are exact in a parameter, and no other integer rounds to one. */
#define LABEL_RANGE CORELANE_ARG_RANGE, 1 - 0x1p53, 0x1p53 - 1

/* Plans a label of `channels` channels, each of which depends on all of the input's. */
corelane_status labels_plan_channels(corelane_step *step, corelane_dtype dtype, int64_t channels,
                                     corelane_work_fn *run, corelane_error *err);

/* Gives input 0 a channel axis, and has the step planned again. */
corelane_status labels_plan_channel_axis(corelane_step *step, corelane_error *err);

/* Calls `task` for each block of `flat`, on the work's threads. */
typedef void block_fn(void *context, int64_t block);
void labels_run(const corelane_work *work, const struct flat *flat, block_fn *task, void *context);

/* Where a block of one of the channels in the work's box goes. */
static inline void *labels_output(const corelane_work *work, int64_t channel, int64_t block) {
    return flat_output(work, channel, block * BLOCK_LENGTH);
}

struct label_block {
    corelane_dtype dtype;
    const void *values;
    int64_t count;
    struct bounds bounds; /* no label is outside them */
    struct block_room room;
};

/* Finding the bounds pays where many labels will be sought, since most blocks hold few. */
void label_block_read(struct label_block *block, const struct flat *flat, int64_t index,
                      bool finds_bounds);
void label_block_find_bounds(struct label_block *block);

static inline bool label_block_may_hold(const struct label_block *block, double label) {
    return !((float)label < block->bounds.low || (float)label > block->bounds.high);
}

/* Sets the mark of each element that equals `label`. */
void label_block_mark(const struct label_block *block, double label, uint8_t *marks);

/* Writes a block of one output channel: 1 where the element is one of the labels, and else 0. */
void label_block_write_mask(const struct label_block *block, const double *labels, size_t count,
                            corelane_dtype dtype, void *out);
