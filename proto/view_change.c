#include "proto/view_change.h"

#include <string.h>

#include "proto/view.h"

#define AFFINE_AXES 3 /* after the channels */

corelane_status view_change_check(const struct view_change *change, corelane_error *err) {
    static const int counts[] = {
        [CHANGE_SLICE] = 4, [CHANGE_SELECT] = 2, [CHANGE_NEW_AXIS] = 1, [CHANGE_SWAP_AXES] = 2};
    if (change->kind < CHANGE_SLICE || change->kind > CHANGE_RESHAPE ||
        (change->kind < CHANGE_TRANSPOSE && change->count != counts[change->kind]))
        return fail(err, CORELANE_INVALID,
                    "there is no change of a view of kind %d with %d numbers", (int)change->kind,
                    change->count);
    if (change->count < 0 || change->count > CORELANE_MAX_DIMS)
        return fail(err, CORELANE_INVALID, "a tensor has 0 to %d axes, not %d", CORELANE_MAX_DIMS,
                    change->count);
    if (change->kind == CHANGE_SLICE && change->numbers[3] == 0)
        return fail(err, CORELANE_INVALID, "a slice's step cannot be 0");
    return CORELANE_OK;
}

/* One of `count` axes. A negative one counts from the end. */
static corelane_status find_axis(const corelane_view *view, int64_t given, int count, int *axis,
                                 corelane_error *err) {
    if (given < -count || given >= count)
        return fail(err, CORELANE_INVALID, "a tensor of shape %s has no axis %" PRId64,
                    shape_text(view->ndim, view->shape).text, given);
    *axis = (int)(given < 0 ? given + count : given);
    return CORELANE_OK;
}

static int64_t clip_index(int64_t index, int64_t length, bool is_backwards) {
    index += index < 0 ? length : 0;
    return min_i64(max_i64(index, -is_backwards), length - is_backwards);
}

static corelane_status slice(corelane_view *view, const int64_t *numbers, int64_t *offset,
                             corelane_error *err) {
    int axis;
    TRY(find_axis(view, numbers[0], view->ndim, &axis, err));
    int64_t step = max_i64(numbers[3], -INT64_MAX);
    int64_t start = clip_index(numbers[1], view->shape[axis], step < 0);
    int64_t reach = clip_index(numbers[2], view->shape[axis], step < 0) - start;
    int64_t length =
        reach != 0 && (reach < 0) == (step < 0) ? (reach - (step < 0 ? -1 : 1)) / step + 1 : 0;
    step = length > 1 ? step : 1;
    start = length > 0 ? start : 0;
    *offset += start * view->strides[axis];
    view->shape[axis] = length;
    view->strides[axis] *= step;
    for (int row = 0; axis >= 1 && axis <= AFFINE_AXES && row < AFFINE_AXES; row++) {
        view->affine[row][3] += view->affine[row][axis - 1] * (double)start;
        view->affine[row][axis - 1] *= (double)step;
    }
    return CORELANE_OK;
}

static corelane_status select_index(corelane_view *view, const int64_t *numbers, int64_t *offset,
                                    corelane_error *err) {
    int axis;
    TRY(find_axis(view, numbers[0], view->ndim, &axis, err));
    int64_t index = numbers[1], length = view->shape[axis];
    if (index < -length || index >= length)
        return fail(err, CORELANE_INVALID, "axis %d of a tensor of shape %s has no index %" PRId64,
                    axis, shape_text(view->ndim, view->shape).text, index);
    *offset += (index < 0 ? index + length : index) * view->strides[axis];
    for (view->ndim--; axis < view->ndim; axis++) {
        view->shape[axis] = view->shape[axis + 1];
        view->strides[axis] = view->strides[axis + 1];
    }
    view->has_affine = false;
    return CORELANE_OK;
}

static corelane_status add_axis(corelane_view *view, int64_t given, corelane_error *err) {
    int axis;
    TRY(find_axis(view, given, view->ndim + 1, &axis, err));
    if (view->ndim == CORELANE_MAX_DIMS)
        return fail(err, CORELANE_INVALID, "a tensor has at most %d axes", CORELANE_MAX_DIMS);
    view_insert_axis(view, axis);
    view->has_affine = false;
    return CORELANE_OK;
}

static void permute(corelane_view *view, const int *axes) {
    const corelane_view old = *view;
    for (int i = 0; i < view->ndim; i++) {
        view->shape[i] = old.shape[axes[i]];
        view->strides[i] = old.strides[axes[i]];
        bool is_spatial = i >= 1 && i <= AFFINE_AXES && axes[i] >= 1 && axes[i] <= AFFINE_AXES;
        view->has_affine &= is_spatial || axes[i] == i;
        for (int row = 0; is_spatial && row < AFFINE_AXES; row++)
            view->affine[row][i - 1] = old.affine[row][axes[i] - 1];
    }
}

static corelane_status swap_axes(corelane_view *view, const int64_t *numbers, corelane_error *err) {
    int axes[CORELANE_MAX_DIMS] = {0, 1, 2, 3, 4, 5, 6, 7}, first, second;
    TRY(find_axis(view, numbers[0], view->ndim, &first, err));
    TRY(find_axis(view, numbers[1], view->ndim, &second, err));
    axes[first] = second;
    axes[second] = first;
    permute(view, axes);
    return CORELANE_OK;
}

static corelane_status transpose(corelane_view *view, const struct view_change *change,
                                 corelane_error *err) {
    int axes[CORELANE_MAX_DIMS] = {0};
    unsigned named = 0;
    for (int i = 0; i < view->ndim; i++)
        axes[i] = view->ndim - 1 - i;
    for (int i = 0; i < change->count; i++) {
        TRY(find_axis(view, change->numbers[i], view->ndim, &axes[i], err));
        named |= 1U << axes[i];
    }
    if (change->count > 0 && (change->count != view->ndim || named + 1 != 1U << view->ndim))
        return fail(err, CORELANE_INVALID, "the axes %s do not name each axis of shape %s once",
                    shape_text(change->count, change->numbers).text,
                    shape_text(view->ndim, view->shape).text);
    permute(view, axes);
    return CORELANE_OK;
}

bool shape_complete(int ndim, int64_t *shape, int64_t count) {
    int64_t known = 1, *unknown = NULL;
    for (int i = 0; i < ndim; i++)
        if (shape[i] == -1 && !unknown)
            unknown = &shape[i];
        else if (shape[i] < 0 || __builtin_mul_overflow(known, shape[i], &known))
            return false;
    if (!unknown)
        return known == count;
    if (known == 0 || count % known != 0)
        return false;
    *unknown = count / known;
    return true;
}

/* From the last axis on, each new axis takes its elements from a run of equally spaced ones. A run
 * that is too short for it takes in the next old axis, if that keeps the spacing. */
static bool find_strides(const corelane_view *old, corelane_view *view) {
    int64_t stride = (int64_t)corelane_dtype_size(old->dtype), run = 1;
    for (int axis = view->ndim - 1, next = old->ndim - 1; axis >= 0; axis--) {
        for (; run % view->shape[axis] != 0; next--) {
            if (run == 1)
                stride = old->strides[next];
            else if (old->shape[next] > 1 && old->strides[next] != stride * run)
                return false;
            run *= old->shape[next];
        }
        view->strides[axis] = stride;
        stride *= view->shape[axis];
        run /= view->shape[axis];
    }
    return true;
}

static corelane_status reshape(corelane_view *view, const struct view_change *change,
                               corelane_error *err) {
    const corelane_view old = *view;
    view->ndim = change->count;
    memcpy(view->shape, change->numbers, sizeof view->shape);
    if (!shape_complete(view->ndim, view->shape, corelane_view_count(&old)))
        return fail(err, CORELANE_INVALID, "a tensor of shape %s cannot take the shape %s",
                    shape_text(old.ndim, old.shape).text,
                    shape_text(change->count, change->numbers).text);
    view->has_affine &= view_same_shape(view, &old);
    if (corelane_view_count(&old) == 0)
        memset(view->strides, 0, sizeof view->strides);
    else if (!find_strides(&old, view))
        return fail(err, CORELANE_INVALID,
                    "a view of shape %s with strides %s cannot take the shape %s without a copy",
                    shape_text(old.ndim, old.shape).text, shape_text(old.ndim, old.strides).text,
                    shape_text(view->ndim, view->shape).text);
    return view_check(view, err);
}

static corelane_status apply(const struct view_change *change, corelane_view *view, int64_t *offset,
                             corelane_error *err) {
    TRY(view_change_check(change, err));
    switch (change->kind) {
    case CHANGE_SLICE:
        return slice(view, change->numbers, offset, err);
    case CHANGE_SELECT:
        return select_index(view, change->numbers, offset, err);
    case CHANGE_NEW_AXIS:
        return add_axis(view, change->numbers[0], err);
    case CHANGE_SWAP_AXES:
        return swap_axes(view, change->numbers, err);
    case CHANGE_TRANSPOSE:
        return transpose(view, change, err);
    case CHANGE_RESHAPE:
        break;
    }
    return reshape(view, change, err);
}

corelane_status view_changes_apply(const struct view_change *changes, size_t count,
                                   corelane_view *view, int64_t *offset, corelane_error *err) {
    *offset = 0;
    for (size_t i = 0; i < count; i++)
        TRY(apply(&changes[i], view, offset, err));
    if (corelane_view_count(view) == 0)
        *offset = 0;
    return CORELANE_OK;
}
