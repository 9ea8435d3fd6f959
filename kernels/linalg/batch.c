#include "kernels/linalg/batch.h"

#include <string.h>

/* A run this long fills the widest vector twice over. */
#define LONG_RUN 32

static corelane_status check_type(const corelane_view *x, const char *name, corelane_error *err) {
    if (x->dtype == CORELANE_FLOAT32 || x->dtype == CORELANE_FLOAT64)
        return CORELANE_OK;
    return fail(err, CORELANE_INVALID, "%s is %s; use cast to make it float32 or float64", name,
                corelane_dtype_name(x->dtype));
}

corelane_status batch_check_types(const corelane_view *a, const corelane_view *b,
                                  corelane_error *err) {
    TRY(check_type(a, "a", err));
    TRY(check_type(b, "b", err));
    if (a->dtype != b->dtype)
        return fail(err, CORELANE_INVALID, "a is %s but b is %s; use cast to give them one type",
                    corelane_dtype_name(a->dtype), corelane_dtype_name(b->dtype));
    return CORELANE_OK;
}

corelane_status batch_check_square(const corelane_view *a, corelane_error *err) {
    if (a->ndim >= 2 && a->shape[a->ndim - 1] == a->shape[a->ndim - 2])
        return CORELANE_OK;
    return fail(err, CORELANE_INVALID, "a is %s, but its last two axes must be square",
                shape_text(a->ndim, a->shape).text);
}

corelane_status batch_check_sides(const corelane_view *a, const corelane_view *b, int b_rank,
                                  corelane_error *err) {
    if (b->ndim == 0)
        return fail(err, CORELANE_INVALID, "b is a single number, but it needs at least one axis");
    int64_t rows = a->shape[a->ndim - 2];
    if (b->shape[b->ndim - b_rank] == rows)
        return CORELANE_OK;
    return fail(err, CORELANE_INVALID, "a has %" PRId64 " rows but b has %" PRId64 "%s", rows,
                b->shape[b->ndim - b_rank],
                b->shape[b->ndim - 1] == rows ? "; set vector to true if b holds vectors" : "");
}

corelane_status batch_init(struct matrix_batch *batch, const corelane_view *a,
                           const corelane_view *b, int b_rank, corelane_error *err) {
    int a_ndim = a->ndim - 2, b_ndim = b->ndim - b_rank;
    batch->ndim = a_ndim > b_ndim ? a_ndim : b_ndim;
    batch->operand_count = 0;
    batch->count = 1;
    for (int back = 1; back <= batch->ndim; back++) {
        int64_t from_a = back <= a_ndim ? a->shape[a_ndim - back] : 1;
        int64_t from_b = back <= b_ndim ? b->shape[b_ndim - back] : 1;
        if (from_a != from_b && from_a != 1 && from_b != 1)
            return fail(err, CORELANE_INVALID,
                        "the leading axes of a, %s, and of b, %s, do not broadcast",
                        shape_text(a_ndim, a->shape).text, shape_text(b_ndim, b->shape).text);
        int64_t length = batch->shape[batch->ndim - back] = from_a == 1 ? from_b : from_a;
        if (__builtin_mul_overflow(batch->count, length, &batch->count) ||
            batch->count > VIEW_MAX_BYTES)
            return fail(err, CORELANE_INVALID, "a %s and b %s broadcast to too many matrices",
                        shape_text(a->ndim, a->shape).text, shape_text(b->ndim, b->shape).text);
    }
    batch_add(batch, a, 2);
    batch_add(batch, b, b_rank);
    return CORELANE_OK;
}

void batch_add(struct matrix_batch *batch, const corelane_view *view, int rank) {
    CHECK(batch->operand_count < BATCH_MAX_OPERANDS);
    struct batch_operand *operand = &batch->operands[batch->operand_count++];
    *operand = (struct batch_operand){0};
    if (!view)
        return;
    int leading = view->ndim - rank;
    int64_t size = (int64_t)corelane_dtype_size(view->dtype);
    operand->first.data = view->data;
    operand->first.row = rank > 0 && view->shape[leading] > 1 ? view->strides[leading] : size;
    operand->first.column =
        rank > 1 && view->shape[leading + 1] > 1 ? view->strides[leading + 1] : size;
    for (int axis = 0; axis < leading; axis++)
        if (view->shape[axis] > 1)
            operand->strides[batch->ndim - leading + axis] = view->strides[axis];
}

corelane_status batch_output(corelane_step *step, int index, corelane_dtype dtype, int leading_ndim,
                             const int64_t *leading, int rank, const int64_t *item,
                             corelane_view **out, corelane_error *err) {
    int64_t shape[CORELANE_MAX_DIMS + 2];
    for (int axis = 0; axis < leading_ndim + rank; axis++)
        shape[axis] = axis < leading_ndim ? leading[axis] : item[axis - leading_ndim];
    TRY(corelane_step_output(step, index, dtype, leading_ndim + rank, shape, out, err));
    if (*out)
        view_copy_marks(*out, &(corelane_view){0});
    return CORELANE_OK;
}

static void move_last(int64_t *values, int count, int index) {
    int64_t moved = values[index];
    memmove(values + index, values + index + 1, (count - index - 1) * sizeof *values);
    values[count - 1] = moved;
}

static void walk_last(struct matrix_batch *batch, int axis) {
    move_last(batch->shape, batch->ndim, axis);
    for (int i = 0; i < batch->operand_count; i++)
        move_last(batch->operands[i].strides, batch->ndim, axis);
}

static bool joins_next(const struct matrix_batch *batch, int axis) {
    bool joins = true;
    for (int i = 0; i < batch->operand_count; i++) {
        const int64_t *strides = batch->operands[i].strides;
        joins &= strides[axis] == strides[axis + 1] * batch->shape[axis + 1];
    }
    return joins;
}

void batch_simplify(struct matrix_batch *batch) {
    for (int axis = batch->ndim - 1; axis >= 0; axis--) {
        if (batch->shape[axis] != 1 && (axis == batch->ndim - 1 || !joins_next(batch, axis)))
            continue;
        if (batch->shape[axis] != 1)
            batch->shape[axis + 1] *= batch->shape[axis];
        walk_last(batch, axis);
        batch->ndim--;
    }
    if (batch->ndim == 0)
        batch->shape[batch->ndim++] = 1;
    int longest = batch->ndim - 1;
    for (int axis = longest - 1; axis >= 0 && batch->shape[longest] < LONG_RUN; axis--)
        if (batch->shape[axis] > batch->shape[longest])
            longest = axis;
    walk_last(batch, longest);
}

bool batch_prefer_repeats(struct matrix_batch *batch, int operand) {
    int best = -1;
    for (int axis = 0; axis < batch->ndim; axis++)
        if (batch->operands[operand].strides[axis] == 0 && batch->shape[axis] > 1 &&
            (best < 0 || batch->shape[axis] >= batch->shape[best]))
            best = axis;
    if (best >= 0)
        walk_last(batch, best);
    return best >= 0;
}

int64_t batch_run(const struct matrix_batch *batch, int64_t item, int64_t end,
                  struct matrices *runs) {
    int64_t index[CORELANE_MAX_DIMS] = {0}, rest = item;
    int last = batch->ndim - 1;
    for (int axis = last; axis > 0; axis--) {
        index[axis] = rest % batch->shape[axis];
        rest /= batch->shape[axis];
    }
    index[0] = rest;
    for (int i = 0; i < batch->operand_count; i++) {
        const struct batch_operand *operand = &batch->operands[i];
        runs[i] = operand->first;
        runs[i].item = operand->strides[last];
        for (int axis = 0; runs[i].data && axis <= last; axis++)
            runs[i].data += index[axis] * operand->strides[axis];
    }
    return min_i64(end - item, batch->shape[last] - index[last]);
}

int64_t batch_offset(const struct matrix_batch *batch, int operand, int64_t item) {
    int64_t offset = 0;
    for (int axis = batch->ndim - 1; axis >= 0; item /= batch->shape[axis--])
        offset += item % batch->shape[axis] * batch->operands[operand].strides[axis];
    return offset;
}

bool batch_is_first_use(const struct matrix_batch *batch, int operand, int64_t item) {
    for (int axis = batch->ndim - 1; axis >= 0; item /= batch->shape[axis--])
        if (batch->operands[operand].strides[axis] == 0 && item % batch->shape[axis] != 0)
            return false;
    return true;
}
