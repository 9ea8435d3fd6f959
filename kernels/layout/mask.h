/* Where in space a tensor passes a test. The data is read in the order that it lies in memory, and
 * no answer depends on that order or on the thread count. */
#pragma once

#include "kernels/call.h"
#include "kernels/layout/marks.h"

/* A position is in the mask if the test passes for any channel from `first_channel` on, or else for
 * any of those that `channels` lists. */
struct mask {
    const corelane_view *view;
    struct mark_test test;
    int64_t first_channel;
    const corelane_arg *channels; /* valid indices, where -1 is the last; or NULL */
};

/* The smallest box around the mask, on the spatial axes. False if the mask is empty. */
size_t mask_bounds_scratch_bytes(const corelane_threads *threads);
bool mask_bounds(const struct mask *mask, corelane_threads *threads, void *scratch,
                 struct box *bounds);

/* The two classes of position that patches are centred on. The foreground is where a label is not
 * 0, leaving out channel 0 of several. The background is the rest, or with an image only the part
 * of the rest where that is above a threshold. */
enum class_kind { CLASS_FOREGROUND, CLASS_BACKGROUND, CLASS_COUNT };
struct classes {
    struct mask label, image; /* image.view may be NULL */
};

corelane_status classes_init(struct classes *classes, const corelane_view *label,
                             const corelane_view *image, double image_threshold,
                             corelane_error *err);

/* The index of the classes: for each in turn, how many members lie in each slice across the first
 * spatial axis. That is a few kilobytes, and leaves one slice to read for finding a member. */
int64_t classes_index_length(const struct classes *classes);
double classes_index_cost_ns(const struct classes *classes);
size_t classes_scratch_bytes(const struct classes *classes, const corelane_threads *threads);
void classes_index(const struct classes *classes, corelane_threads *threads, void *scratch,
                   int64_t *index);

/* Finds the member that has `rank` others before it in C order, and sets position[axis] for the
 * spatial axes. False if `index` is not that of these classes. */
bool classes_find(const struct classes *classes, const int64_t *index, enum class_kind kind,
                  int64_t rank, void *scratch, int64_t position[CORELANE_MAX_DIMS]);
