/* The bytes that a strided view touches, and whether two views share any. */
#pragma once

#include "proto/error.h"

/* Runs of adjacent bytes, repeated along some axes. It does not depend on the order or direction
 * of the view's axes. */
struct footprint {
    int64_t start, run_bytes; /* an empty one has no `run_bytes` */
    int axis_count;
    struct footprint_axis {
        int64_t stride, length;
    } axes[CORELANE_MAX_DIMS]; /* the largest stride first; all are above `run_bytes` */
};

/* For a view whose element (0, ..., 0) lies at `offset`. No byte of it lies below 0. */
void footprint_of_view(struct footprint *footprint, const corelane_view *view, int64_t offset);

/* One that covers every other. */
void footprint_of_all(struct footprint *footprint);

/* From its first byte to just past its last. */
int64_t footprint_span_bytes(const struct footprint *footprint);

/* Whether some byte is in both. The search is bounded, so two views with many unrelated strides may
 * be said to overlap when they do not. Slices of one tensor are far from that bound. */
bool footprints_overlap(const struct footprint *a, const struct footprint *b);

/* True only if every byte of `part` is in `whole`. It is true for any tile of that view. */
bool footprint_covers(const struct footprint *whole, const struct footprint *part);
