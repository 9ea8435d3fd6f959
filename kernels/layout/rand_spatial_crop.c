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

static corelane_status draw_lengths(corelane_call *call, int64_t *lengths, corelane_error *err) {
    const corelane_view *in = call->inputs[0];
    int64_t most[CORELANE_MAX_DIMS];
    TRY(axes_lengths(in, call->args[MAX_ROI_SIZE], "max_roi_size", most, err));
    for (int axis = 1; axis < in->ndim; axis++)
        if (lengths[axis] > most[axis])
            return fail(err, CORELANE_INVALID, "roi_size %s is above the greatest size, %s",
                        shape_text(in->ndim - 1, lengths + 1).text,
                        shape_text(in->ndim - 1, most + 1).text);
    for (int axis = 1; axis < in->ndim; axis++)
        lengths[axis] += call_draw_below(call, most[axis] - lengths[axis] + 1);
    return CORELANE_OK;
}

static corelane_status plan(corelane_call *call, corelane_error *err) {
    const corelane_view *in = call->inputs[0];
    int64_t lengths[CORELANE_MAX_DIMS];
    TRY(axes_lengths(in, call->args[ROI_SIZE], "roi_size", lengths, err));
    if (call->args[RANDOM_SIZE]->flag)
        TRY(draw_lengths(call, lengths, err));
    struct box box = region_whole(in);
    for (int axis = 1; axis < in->ndim; axis++) {
        int64_t length = min_i64(lengths[axis], in->shape[axis]);
        if (call->args[RANDOM_CENTER]->flag) {
            box.begin[axis] = call_draw_below(call, in->shape[axis] - length + 1);
            box.end[axis] = box.begin[axis] + length;
        } else {
            region_centre(&box, axis, in->shape[axis], length, METHOD_SYMMETRIC);
        }
    }
    return region_plan(call, &box, NULL, err);
}

const corelane_op op_rand_spatial_crop = {
    .name = "rand_spatial_crop",
    .help = "Keeps a box at a random place, and of a random size on request. An axis that is "
            "already short enough stays as it is.",
    .kind = CORELANE_OP_SPATIAL,
    .flags = CORELANE_OP_LAZY | CORELANE_OP_RANDOM,
    .params = params,
    .plan = plan,
};
