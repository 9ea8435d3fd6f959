#include "proto/view.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name;
    size_t size;
} dtypes[] = {
    {"unknown", 0}, {"bool", 1},    {"int8", 1},    {"uint8", 1}, {"int16", 2},
    {"uint16", 2},  {"int32", 4},   {"uint32", 4},  {"int64", 8}, {"uint64", 8},
    {"float16", 2}, {"float32", 4}, {"float64", 8},
};

size_t corelane_dtype_size(corelane_dtype dtype) {
    return dtypes[(size_t)dtype < COUNT_OF(dtypes) ? dtype : 0].size;
}

const char *corelane_dtype_name(corelane_dtype dtype) {
    return dtypes[(size_t)dtype < COUNT_OF(dtypes) ? dtype : 0].name;
}

corelane_dtype dtype_from_name(const char *name) {
    for (size_t i = 1; i < COUNT_OF(dtypes); i++)
        if (strcmp(name, dtypes[i].name) == 0)
            return (corelane_dtype)i;
    return 0;
}

static bool holds(corelane_dtype wide, corelane_dtype narrow) {
    if (wide == narrow || narrow == CORELANE_BOOL)
        return true;
    if (corelane_dtype_size(wide) <= corelane_dtype_size(narrow))
        return false;
    return dtype_is_float(wide) || (!dtype_is_float(narrow) && (dtype_is_signed_integer(wide) ||
                                                                !dtype_is_signed_integer(narrow)));
}

corelane_dtype dtype_common(corelane_dtype a, corelane_dtype b) {
    if (a == b)
        return a;
    for (corelane_dtype wide = CORELANE_INT8; wide < CORELANE_FLOAT64; wide++)
        if (wide != CORELANE_FLOAT16 && holds(wide, a) && holds(wide, b))
            return wide;
    return CORELANE_FLOAT64;
}

static corelane_status check_shape(corelane_dtype dtype, int ndim, const int64_t *shape,
                                   corelane_error *err) {
    int64_t bytes = (int64_t)corelane_dtype_size(dtype);
    if (bytes == 0)
        return fail(err, CORELANE_INVALID, "%d is not an element type", (int)dtype);
    if (ndim < 0 || ndim > CORELANE_MAX_DIMS)
        return fail(err, CORELANE_INVALID, "a tensor has 0 to %d axes, not %d", CORELANE_MAX_DIMS,
                    ndim);
    if (ndim > 0 && !shape)
        return fail(err, CORELANE_INVALID, "the shape is NULL");
    for (int i = 0; i < ndim; i++) {
        if (shape[i] < 0)
            return fail(err, CORELANE_INVALID, "shape %s has a negative length",
                        shape_text(ndim, shape).text);
        if (__builtin_mul_overflow(bytes, max_i64(shape[i], 1), &bytes) || bytes > VIEW_MAX_BYTES)
            return fail(err, CORELANE_INVALID, "a %s tensor of shape %s is over the limit of %s",
                        corelane_dtype_name(dtype), shape_text(ndim, shape).text,
                        bytes_text(VIEW_MAX_BYTES).text);
    }
    return CORELANE_OK;
}

corelane_status corelane_view_init(corelane_view *view, void *data, corelane_dtype dtype, int ndim,
                                   const int64_t *shape, corelane_error *err) {
    TRY(check_shape(dtype, ndim, shape, err));
    corelane_view made = {.data = data, .dtype = dtype, .ndim = ndim};
    for (int i = 0; i < ndim; i++)
        made.shape[i] = shape[i];
    view_set_contiguous(&made);
    *view = made;
    return CORELANE_OK;
}

corelane_status view_check(const corelane_view *view, corelane_error *err) {
    TRY(check_shape(view->dtype, view->ndim, view->shape, err));
    int64_t size_mask = (int64_t)corelane_dtype_size(view->dtype) - 1;
    for (int i = 0; i < view->ndim; i++) {
        int64_t reach;
        if (__builtin_mul_overflow(view->strides[i], max_i64(view->shape[i], 1), &reach) ||
            reach > VIEW_MAX_BYTES || reach < -VIEW_MAX_BYTES || (view->strides[i] & size_mask))
            return fail(err, CORELANE_INVALID,
                        "axis %d of a %s tensor cannot have a stride of %" PRId64 " bytes", i,
                        corelane_dtype_name(view->dtype), view->strides[i]);
    }
    return CORELANE_OK;
}

int64_t corelane_view_count(const corelane_view *view) {
    int64_t count = 1;
    for (int i = 0; i < view->ndim; i++)
        count *= view->shape[i];
    return count;
}

int64_t view_bytes(const corelane_view *view) {
    return corelane_view_count(view) * (int64_t)corelane_dtype_size(view->dtype);
}

void view_span(const corelane_view *view, int64_t *low, int64_t *high) {
    *low = *high = 0;
    if (corelane_view_count(view) == 0)
        return;
    *high = (int64_t)corelane_dtype_size(view->dtype);
    for (int i = 0; i < view->ndim; i++)
        *(view->strides[i] < 0 ? low : high) += view->strides[i] * (view->shape[i] - 1);
}

bool view_is_contiguous(const corelane_view *view) {
    int64_t stride = (int64_t)corelane_dtype_size(view->dtype);
    for (int i = view->ndim - 1; i >= 0; i--) {
        if (view->shape[i] != 1 && view->strides[i] != stride)
            return corelane_view_count(view) == 0;
        stride *= view->shape[i];
    }
    return true;
}

bool view_same_shape(const corelane_view *a, const corelane_view *b) {
    return a->ndim == b->ndim && !memcmp(a->shape, b->shape, (size_t)a->ndim * sizeof *a->shape);
}

bool view_same_spatial_shape(const corelane_view *a, const corelane_view *b) {
    bool is_same = a->ndim == b->ndim;
    for (int axis = 1; is_same && axis < a->ndim; axis++)
        is_same = a->shape[axis] == b->shape[axis];
    return is_same;
}

bool view_same_strides(const corelane_view *a, const corelane_view *b) {
    for (int axis = 0; axis < a->ndim; axis++)
        if (a->shape[axis] > 1 && a->strides[axis] != b->strides[axis])
            return false;
    return true;
}

bool view_is_same(const corelane_view *a, const corelane_view *b) {
    bool is_same = a->data == b->data && a->dtype == b->dtype && view_same_shape(a, b) &&
                   view_same_strides(a, b) && a->is_label == b->is_label &&
                   a->has_affine == b->has_affine && (!a->has_affine || a->space == b->space);
    for (int i = 0; is_same && a->has_affine && i < 16; i++)
        is_same = a->affine[i / 4][i % 4] == b->affine[i / 4][i % 4];
    return is_same;
}

void view_axis_order(const corelane_view *view, int order[CORELANE_MAX_DIMS]) {
    int places[CORELANE_MAX_DIMS], count = 0;
    for (int axis = 0; axis < view->ndim; axis++) {
        order[axis] = axis;
        if (view->shape[axis] <= 1 || view->strides[axis] == 0)
            continue;
        int at = count;
        places[count++] = axis;
        for (; at > 0; at--) {
            int earlier = order[places[at - 1]];
            if (llabs(view->strides[earlier]) >= llabs(view->strides[axis]))
                break;
            order[places[at]] = earlier;
        }
        order[places[at]] = axis;
    }
}

static void set_strides(corelane_view *view, const int *order) {
    int64_t stride = (int64_t)corelane_dtype_size(view->dtype);
    for (int i = view->ndim - 1; i >= 0; i--) {
        int axis = order ? order[i] : i;
        view->strides[axis] = stride;
        stride *= max_i64(view->shape[axis], 1);
    }
}

void view_set_contiguous(corelane_view *view) {
    set_strides(view, NULL);
}

void view_set_strides_like(corelane_view *view, const corelane_view *model) {
    CHECK(view->ndim == model->ndim);
    int order[CORELANE_MAX_DIMS] = {0};
    view_axis_order(model, order);
    set_strides(view, order);
}

void view_copy_marks(corelane_view *to, const corelane_view *from) {
    to->is_label = from->is_label;
    to->has_affine = from->has_affine;
    to->space = from->space;
    memcpy(to->affine, from->affine, sizeof to->affine);
}

void view_insert_axis(corelane_view *view, int place) {
    CHECK(view->ndim < CORELANE_MAX_DIMS && place <= view->ndim);
    for (int axis = view->ndim++; axis > place; axis--) {
        view->shape[axis] = view->shape[axis - 1];
        view->strides[axis] = view->strides[axis - 1];
    }
    view->shape[place] = 1;
    view->strides[place] = 0;
}

bool view_broadcast(corelane_view *view, int ndim, const int64_t *shape) {
    int added = ndim - view->ndim;
    if (added < 0)
        return false;
    for (int i = added; i < ndim; i++)
        if (view->shape[i - added] != shape[i] && view->shape[i - added] != 1)
            return false;
    for (int i = ndim - 1; i >= 0; i--) {
        bool repeats = i < added || view->shape[i - added] != shape[i];
        view->strides[i] = repeats ? 0 : view->strides[i - added];
        view->shape[i] = shape[i];
    }
    view->ndim = ndim;
    return true;
}

struct shape_text shape_text(int ndim, const int64_t *shape) {
    struct shape_text out = {"("};
    size_t at = 1;
    for (int i = 0; i < ndim && i < CORELANE_MAX_DIMS; i++)
        at += (size_t)snprintf(out.text + at, sizeof out.text - at, "%s%" PRId64, i ? ", " : "",
                               shape[i]);
    snprintf(out.text + at, sizeof out.text - at, "%s", ndim == 1 ? ",)" : ")");
    return out;
}
