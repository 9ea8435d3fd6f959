/* The index of a label's two classes of position (see mask.h): for each class in turn, how many of
 * its members lie in each slice across the first spatial axis. That is a few kilobytes, and leaves
 * one slice to read for finding a member. */
#pragma once

#include "kernels/layout/mask.h"

struct class_index {
    const corelane_view *label, *image; /* as planned; the image may be NULL */
    double image_threshold;
    int64_t slices, slice_positions;
};

corelane_status class_index_init(struct class_index *index, const corelane_view *label,
                                 const corelane_arg *image, const corelane_arg *image_threshold,
                                 corelane_error *err);

static inline int64_t class_index_length(const struct class_index *index) {
    return CLASS_COUNT * index->slices;
}

/* The survey that counts, with `index` as its context. It lacks its `finish`. */
corelane_survey class_index_survey(const struct class_index *index);

/* Makes the index, of class_index_length, from that survey's total. */
void class_index_finish(const struct class_index *index, const void *total, int64_t *counts);
