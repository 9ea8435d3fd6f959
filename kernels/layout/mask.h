/* Where in space a tensor passes a test. The data is read in the order that it lies in memory, a
 * block at a time, and no answer depends on that order or on the blocks. */
#pragma once

#include "kernels/box.h"
#include "kernels/layout/marks.h"
#include "kernels/params.h"

/* A position is in the mask if the test passes for any channel from `first_channel` on, or else for
 * any of those that `channels` lists. */
struct mask {
    const corelane_view *view; /* a block of the tensor, with all its channels */
    const corelane_box *box;   /* which block that is */
    struct mark_test test;
    int64_t first_channel;
    const corelane_arg *channels; /* valid indices, where -1 is the last; or NULL */
};

/* Grows `bounds`, on the spatial axes, to hold the mask or other bounds. It starts as zero, which
 * stands for empty. */
void mask_grow_bounds(const struct mask *mask, corelane_box *bounds);
void bounds_merge(corelane_box *bounds, const corelane_box *other);

/* The two classes of position that patches are centred on. The foreground is where a label is not
 * 0, leaving out channel 0 of several. The background is the rest, or with an image only the part
 * of the rest where that is above a threshold. */
enum class_kind { CLASS_FOREGROUND, CLASS_BACKGROUND, CLASS_COUNT };
struct classes {
    struct mask label, image; /* image.view may be NULL */
    bool limits_foreground;   /* the foreground too lies only where the image is above that */
};

/* For a survey's block of the label, and of the image if that is its second input. */
struct classes classes_of_block(const corelane_work *block, double image_threshold);

/* Adds to counts[kind * length + i] the members whose index on `axis` is i. Without an image, only
 * the foreground is counted. */
void classes_count(const struct classes *classes, int axis, int64_t length, int64_t *counts);

/* Sets the background's counts to what the foreground's leave of `total` each. */
void classes_fill_background(int64_t *counts, int64_t length, int64_t total);

/* The size of the foreground in a box of the block. */
int64_t classes_count_foreground(const struct classes *classes, const corelane_box *box);

/* For a label of one channel. Adds to counts[v] the positions in a box of the block that have the
 * whole value v, below `count`, and to counts[count] those with any other value above 0. An image
 * limits them all. */
void classes_count_values(const struct classes *classes, const corelane_box *box, int64_t count,
                          int64_t *counts);

/* Finds the block's member that has `rank` others before it in C order. Gives its place in C order
 * among the positions of the whole label, which has `shape`, or -1 if there is no such member.
 * `counts` is room for CLASS_COUNT times the furthest end of an axis on which the block is longer
 * than 1. */
int64_t classes_find(struct classes classes, const int64_t *shape, enum class_kind kind,
                     int64_t rank, int64_t *counts);
