/* What became of each matrix of a batch, and which was the first to fail. */
#pragma once

#include <stdatomic.h>

#include "kernels/linalg/batch.h"

#define STATUS_ITEMS 256 /* whose statuses are held at once */

/* The choices of `on_singular`. */
enum { ON_SINGULAR_ERROR, ON_SINGULAR_NAN };

/* Starts as zero. Several threads may report to it. */
struct first_failure {
    atomic_llong before_end; /* INT64_MAX less (place in C order * 4 + status) */
};

/* Passes on the statuses of `count` items of a run, and writes them to `to` if that has data. The
 * batch's `operand` is that output. It has strides even with no data, since they give the places.
 */
void outcomes_report(struct first_failure *failure, const struct matrix_batch *batch, int operand,
                     int64_t item, int64_t count, struct matrices to, const int32_t *statuses);

/* SOLVE_DONE if none has failed. */
enum solve_status failure_status(const struct first_failure *failure);

/* " at batch index (2, 0)", or nothing if there are no leading axes. */
struct place_text {
    char text[sizeof(struct shape_text) + 32];
};
struct place_text failure_place(const struct first_failure *failure, int ndim,
                                const int64_t *shape);
