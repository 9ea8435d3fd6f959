#include "kernels/spatial/input.h"

corelane_status spatial_check_input(const corelane_view *in, corelane_error *err) {
    if (in->ndim < 2 || in->ndim > SPATIAL_MAX_AXES + 1)
        return fail(err, CORELANE_INVALID,
                    "the input has shape %s, but needs channels and then 1 to 3 spatial axes",
                    shape_text(in->ndim, in->shape).text);
    for (int axis = 1; axis < in->ndim; axis++)
        if (in->shape[axis] < 1 || in->shape[axis] > AXIS_MAX_LENGTH)
            return fail(err, CORELANE_INVALID,
                        "the input has shape %s, but spatial lengths must be from 1 to %" PRId64,
                        shape_text(in->ndim, in->shape).text, AXIS_MAX_LENGTH);
    return CORELANE_OK;
}

corelane_status spatial_require_axes(const corelane_view *in, int axes, corelane_error *err) {
    if (in->ndim != axes + 1)
        return fail(err, CORELANE_INVALID,
                    "the input has shape %s, but needs channels and then %d spatial axes",
                    shape_text(in->ndim, in->shape).text, axes);
    return spatial_check_input(in, err);
}
