/* The leading axes that the operations on matrices broadcast, walked as runs of evenly spaced
 * matrices. */
#pragma once

#include "corelane_plugin.h"
#include "kernels/linalg/matrices.h"

#define BATCH_MAX_OPERANDS 6
/* A task for one thread holds about this much of a batch's work, and less is never cut. */
#define BATCH_TASK_NS 50e3

/* Items are numbered in the order of the walk, which need not be that of the axes. */
struct matrix_batch {
    int ndim, operand_count;
    int64_t count, shape[CORELANE_MAX_DIMS];
    struct batch_operand {
        struct matrices first;
        int64_t strides[CORELANE_MAX_DIMS];
    } operands[BATCH_MAX_OPERANDS];
};

/* Fails unless a and b are both float32 or both float64. */
corelane_status batch_check_types(const corelane_view *a, const corelane_view *b,
                                  corelane_error *err);

/* Fail unless the last two axes of a are square, and unless b has as many rows as a. */
corelane_status batch_check_square(const corelane_view *a, corelane_error *err);
corelane_status batch_check_sides(const corelane_view *a, const corelane_view *b, int b_rank,
                                  corelane_error *err);

/* Starts a batch with a and b as operands 0 and 1. The last two axes of a are its matrix, and the
 * last `b_rank` of b. */
corelane_status batch_init(struct matrix_batch *batch, const corelane_view *a,
                           const corelane_view *b, int b_rank, corelane_error *err);

/* Adds a view whose last `rank` axes are an item: a matrix, a column or a number. NULL stands for
 * an operand with no data. */
void batch_add(struct matrix_batch *batch, const corelane_view *view, int rank);

/* Declares an output with no affine, whose shape is `leading` and then `item`. `*out` is NULL
 * if nobody asked for it. */
corelane_status batch_output(corelane_step *step, int index, corelane_dtype dtype, int leading_ndim,
                             const int64_t *leading, int rank, const int64_t *item,
                             corelane_view **out, corelane_error *err);

/* Lengthens the runs by merging axes and walking a long one last. Call it after the last
 * batch_add. It leaves at least one axis. */
void batch_simplify(struct matrix_batch *batch);

/* Walks last the longest axis along which the operand repeats. Returns false if there is none. */
bool batch_prefer_repeats(struct matrix_batch *batch, int operand);

static inline int64_t batch_run_length(const struct matrix_batch *batch) {
    return batch->shape[batch->ndim - 1];
}

/* Fills `runs` with each operand's matrices from `item` on. Returns how many items they hold,
 * stopping before item `end`. */
int64_t batch_run(const struct matrix_batch *batch, int64_t item, int64_t end,
                  struct matrices *runs);

/* The bytes from the operand's first matrix to the one for `item`. */
int64_t batch_offset(const struct matrix_batch *batch, int operand, int64_t item);

/* Whether no earlier item has the same matrix of the operand. */
bool batch_is_first_use(const struct matrix_batch *batch, int operand, int64_t item);
