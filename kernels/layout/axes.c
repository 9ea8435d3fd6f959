#include "kernels/layout/axes.h"

#define PICTURE_MAX_CHANNELS 4

corelane_status axes_require(const corelane_view *view, int count, corelane_error *err) {
    if (view->ndim <= count)
        return fail(err, CORELANE_INVALID,
                    "the input needs a channel axis and at least %d spatial %s, but has shape %s",
                    count, count == 1 ? "axis" : "axes", shape_text(view->ndim, view->shape).text);
    return CORELANE_OK;
}

corelane_status axes_require_same(const corelane_view *a, const char *a_name,
                                  const corelane_view *b, const char *b_name, corelane_error *err) {
    if (!view_same_spatial_shape(a, b))
        return fail(err, CORELANE_INVALID, "%s has shape %s but %s has shape %s", a_name,
                    shape_text(a->ndim, a->shape).text, b_name, shape_text(b->ndim, b->shape).text);
    return CORELANE_OK;
}

void axes_warn_of_channels_last(corelane_step *step) {
    const corelane_view *in = step->inputs[0];
    if (in->ndim == 3 && in->shape[0] > PICTURE_MAX_CHANNELS &&
        in->shape[2] <= PICTURE_MAX_CHANNELS)
        step_warn(step,
                  "the shape %s looks like (H, W, C), but a picture is (C, H, W); pass an array's "
                  "transpose(2, 0, 1), or load an npy file with channel_dim -1",
                  shape_text(in->ndim, in->shape).text);
}

corelane_status axes_from_arg(const corelane_view *view, const corelane_arg *arg, const char *name,
                              int axes[CORELANE_MAX_DIMS], int *count, corelane_error *err) {
    TRY(axes_require(view, 1, err));
    int rank = view->ndim - 1;
    unsigned seen = 0;
    *count = 0;
    for (size_t i = 0; i < (arg->is_set ? arg->count : (size_t)rank); i++) {
        double given = arg->is_set ? arg->numbers[i] : (double)i;
        if (given < -rank || given >= rank)
            return fail(err, CORELANE_INVALID, "%s is %.0f, but the spatial axes are 0 to %d", name,
                        given, rank - 1);
        int axis = 1 + (int)(given < 0 ? given + rank : given);
        if (seen >> axis & 1)
            return fail(err, CORELANE_INVALID, "%s names axis %d twice", name, axis - 1);
        seen |= 1u << axis;
        axes[(*count)++] = axis;
    }
    return CORELANE_OK;
}

corelane_status axes_lengths(const corelane_view *view, const corelane_arg *arg, const char *name,
                             int64_t lengths[CORELANE_MAX_DIMS], corelane_error *err) {
    TRY(axes_require(view, 1, err));
    double given[CORELANE_MAX_DIMS] = {0};
    if (arg->is_set)
        TRY(arg_per_axis(arg, name, view->ndim - 1, given + 1, err));
    for (int axis = 0; axis < CORELANE_MAX_DIMS; axis++)
        lengths[axis] = given[axis] > 0 ? (int64_t)given[axis] : view->shape[axis];
    return CORELANE_OK;
}
