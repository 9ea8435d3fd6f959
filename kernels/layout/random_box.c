#include "kernels/layout/random_box.h"

static corelane_status draw_lengths(corelane_step *step, int64_t *lengths, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    int64_t most[CORELANE_MAX_DIMS];
    TRY(axes_lengths(in, step->args[MAX_ROI_SIZE], "max_roi_size", most, err));
    for (int axis = 1; axis < in->ndim; axis++)
        if (lengths[axis] > most[axis])
            return fail(err, CORELANE_INVALID, "roi_size %s is above the greatest size, %s",
                        shape_text(in->ndim - 1, lengths + 1).text,
                        shape_text(in->ndim - 1, most + 1).text);
    for (int axis = 1; axis < in->ndim; axis++)
        lengths[axis] += corelane_step_below(step, most[axis] - lengths[axis] + 1);
    return CORELANE_OK;
}

corelane_status random_box_plan(corelane_step *step, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    int64_t lengths[CORELANE_MAX_DIMS];
    TRY(axes_lengths(in, step->args[ROI_SIZE], "roi_size", lengths, err));
    if (step->args[RANDOM_SIZE]->flag)
        TRY(draw_lengths(step, lengths, err));
    corelane_box box = box_whole(in);
    for (int axis = 1; axis < in->ndim; axis++) {
        int64_t length = min_i64(lengths[axis], in->shape[axis]);
        if (step->args[RANDOM_CENTER]->flag) {
            box.begin[axis] = corelane_step_below(step, in->shape[axis] - length + 1);
            box.end[axis] = box.begin[axis] + length;
        } else {
            region_centre(&box, axis, in->shape[axis], length, METHOD_SYMMETRIC);
        }
    }
    return region_plan(step, &box, NULL, err);
}
