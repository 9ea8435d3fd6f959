#include "kernels/layout/region.h"

enum { ROI_SIZE, MAX_ROI_SIZE, RANDOM_CENTER, RANDOM_SIZE };

static const corelane_arg_info params[] = {
    [ROI_SIZE] = {"roi_size", CORELANE_ARG_INTEGERS, NULL,
                  "The length to keep, or with random_size the least, for all spatial axes or for "
                  "each; -1 means the whole axis.",
                  NULL, BARE_LENGTH_RANGE},
    [MAX_ROI_SIZE] = {"max_roi_size", CORELANE_ARG_INTEGERS, "null",
                      "With random_size, the greatest length. Default: the input's.", NULL,
                      LENGTH_RANGE},
    [RANDOM_CENTER] = {"random_center", CORELANE_ARG_BOOL, "true",
                       "Draw the box's place, rather than taking the middle."},
    [RANDOM_SIZE] = {"random_size", CORELANE_ARG_BOOL, "false",
                     "Draw each length from roi_size to max_roi_size."},
    {NULL},
};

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

static corelane_status plan(corelane_step *step, corelane_error *err) {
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

const corelane_operation op_rand_spatial_crop = {
    .size = sizeof(corelane_operation),
    .name = "rand_spatial_crop",
    .help = "Keeps a box at a random place, and of a random size on request. An axis that is "
            "already short enough stays as it is.",
    .kind = CORELANE_OP_SPATIAL,
    .flags = CORELANE_OPERATION_ONE_GRID | CORELANE_OPERATION_RANDOM,
    .params = params,
    .plan = plan,
};
