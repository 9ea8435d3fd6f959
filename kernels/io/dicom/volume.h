/* Puts a series' frames in order, and finds their grid. */
#pragma once

#include "kernels/io/dicom/series.h"
#include "kernels/io/reader.h"

/* The axes of the stored array. */
enum { DICOM_CHANNEL, DICOM_SLICE, DICOM_ROW, DICOM_COLUMN, DICOM_AXES };

/* A slice may lie this share of a step from its even place. */
#define STEP_TOLERANCE 0.05

struct dicom_volume {
    /* It owns the list: the first repeat's slices, then the second's. */
    struct dicom_frame **frames;
    int64_t count;
    int64_t repeats, slices;
    bool is_placed;     /* else the frames are in stored order, and the rest is not set */
    double steps[3][3]; /* from one column, row and slice to the next, in LPS */
    double origin[3];
};

/* Lists the frames that belong together, in no useful order, and sets their depths and the first
 * two steps. It leaves out localizers, and copies of a file. Clear the volume either way. */
corelane_status dicom_volume_gather(struct dicom_volume *volume, const struct series *series,
                                    const struct reader *reader, corelane_error *err);

/* Sorts gathered frames into slices and repeats, and sets the rest. */
corelane_status dicom_volume_stack(struct dicom_volume *volume, corelane_error *err);

/* Warns if the slices of one stacked repeat are far apart in their echo time or b-value, or if the
 * files name different patients. */
void dicom_volume_warn_of_mixtures(const struct dicom_volume *volume, const struct reader *reader);

/* The third step of a lone slice. */
void dicom_volume_step_by_tags(struct dicom_volume *volume);

/* Two depths that differ by less are one position. */
double dicom_volume_depth_tolerance(const struct dicom_volume *volume);

/* Gives the view the grid's affine, in RAS. */
void dicom_volume_set_affine(const struct dicom_volume *volume, corelane_view *view);

void dicom_volume_clear(struct dicom_volume *volume);
