#include "kernels/io/monai_axes.h"

static void move_axis(corelane_view *view, int from, int to) {
    int64_t length = view->shape[from], stride = view->strides[from];
    int step = to > from ? 1 : -1;
    for (int axis = from; axis != to; axis += step) {
        view->shape[axis] = view->shape[axis + step];
        view->strides[axis] = view->strides[axis + step];
    }
    view->shape[to] = length;
    view->strides[to] = stride;
}

corelane_status monai_axes_choose(corelane_view *view, int place, int wanted, corelane_error *err) {
    if (place == wanted)
        return CORELANE_OK;
    bool has_place = place != CHANNEL_DIM_NONE;
    move_axis(view, 0, has_place ? (place + view->ndim) % view->ndim : view->ndim - 1);
    view->ndim -= !has_place;
    if (wanted == CHANNEL_DIM_NONE && view->ndim < CORELANE_MAX_DIMS)
        view_insert_axis(view, 0);
    else if (wanted >= -view->ndim && wanted < view->ndim)
        move_axis(view, (wanted + view->ndim) % view->ndim, 0);
    else
        return fail(err, CORELANE_INVALID, "the shape %s has no such axis as channel_dim names",
                    shape_text(view->ndim, view->shape).text);
    return CORELANE_OK;
}

corelane_status monai_axes_of_file(const struct reader *reader, corelane_view *view, int *place,
                                   corelane_error *err) {
    int own = reader->has_channels ? -1 : CHANNEL_DIM_NONE, named = reader->options.channel_dim;
    *place = named == CHANNEL_DIM_AUTO ? own : named;
    return reader->is_array ? CORELANE_OK : monai_axes_choose(view, own, *place, err);
}
