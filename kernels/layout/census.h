/* A census says how many positions each class of a label has in each of a few cells. That is small
 * enough for a cache to keep, and leaves one cell to read for finding any member of a class.
 *
 * A label of one channel has a class for each whole value from 0. One of several channels has a
 * class for each channel, where that is not 0. Members are ranked by cell, and then in C order. */
#pragma once

#include "kernels/layout/mask.h"

#define CENSUS_MAX_CLASSES 4096

/* An operation that takes one has it at the start of its state. */
struct census {
    const corelane_view *label, *image; /* as planned; the image may be NULL */
    double image_threshold;             /* members lie only where the image is above it */
    int64_t classes;
    int64_t cell_lengths[CORELANE_MAX_DIMS], cells;

    const int64_t *counts; /* NULL until the survey has finished */
    /* The member that is being found, and then its place in C order. */
    int64_t class_id, rank, place;
    bool has_place;
};

/* Sets the members down to `cells`, from those down to `classes`. With `ranks_in_c_order`, cells
 * are whole slices, so that they do not change the ranks. */
corelane_status census_init(struct census *census, bool ranks_in_c_order, corelane_error *err);

/* Declares the survey that counts, which a cache may attach. */
corelane_status census_survey(corelane_step *step, corelane_error *err);

/* The class that is one past the last stands for all other values above 0. */
int64_t census_total(const struct census *census, int64_t class_id);

/* Declares the survey that sets `place`, for a rank below the class's total. */
corelane_status census_find(corelane_step *step, int64_t class_id, int64_t rank,
                            corelane_error *err);
