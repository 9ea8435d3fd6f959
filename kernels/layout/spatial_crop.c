#include "kernels/layout/region.h"

enum { ROI_CENTER, ROI_SIZE, ROI_START, ROI_END, IGNORE_EXTRA };

static const corelane_arg_info params[] = {
    [ROI_CENTER] = {"roi_center", CORELANE_ARG_INTEGERS, "null",
                    "The index at the middle of the box. Goes with roi_size.", NULL, LENGTH_RANGE},
    [ROI_SIZE] = {"roi_size", CORELANE_ARG_INTEGERS, "null", "The lengths of the box.", NULL,
                  LENGTH_RANGE},
    [ROI_START] = {"roi_start", CORELANE_ARG_INTEGERS, "null",
                   "The first index of the box. Goes with roi_end.", NULL, LENGTH_RANGE},
    [ROI_END] = {"roi_end", CORELANE_ARG_INTEGERS, "null", "The index just past the box.", NULL,
                 LENGTH_RANGE},
    [IGNORE_EXTRA] = {"ignore_extra", CORELANE_ARG_BOOL, "false",
                      "Leave out the values for axes that the input lacks, as MONAI does. By "
                      "default they are an error."},
    {NULL},
};

/* The place in `params` of the pair that is in use. */
static int given_pair(const corelane_step *step) {
    return step->args[ROI_CENTER]->is_set ? ROI_CENTER : ROI_START;
}

static corelane_status check(corelane_step *step, corelane_error *err) {
    int pair = given_pair(step);
    for (int i = ROI_CENTER; i <= ROI_END; i++)
        if (step->args[i]->is_set != (i == pair || i == pair + 1))
            return fail(err, CORELANE_INVALID,
                        "give either roi_center and roi_size, or roi_start and roi_end");
    size_t first = step->args[pair]->count, second = step->args[pair + 1]->count;
    if (first == 0 || second == 0 || (first != second && first != 1 && second != 1))
        return fail(err, CORELANE_INVALID, "%s has %zu values but %s has %zu", params[pair].name,
                    first, params[pair + 1].name, second);
    return CORELANE_OK;
}

static int64_t value_for(const corelane_arg *arg, int axis) {
    return (int64_t)arg->numbers[arg->count == 1 ? 0 : axis - 1];
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    int pair = given_pair(step);
    const corelane_arg *first = step->args[pair], *second = step->args[pair + 1];
    int64_t count = max_i64((int64_t)first->count, (int64_t)second->count);
    if (count >= in->ndim && !step->args[IGNORE_EXTRA]->flag)
        return fail(err, CORELANE_INVALID,
                    "the box has %" PRId64 " axes but the input has shape %s, channels first",
                    count, shape_text(in->ndim, in->shape).text);
    corelane_box box = box_whole(in);
    for (int axis = 1; axis <= count && axis < in->ndim; axis++) {
        int64_t begin = value_for(first, axis), end = value_for(second, axis);
        begin = max_i64(pair == ROI_CENTER ? begin - end / 2 : begin, 0);
        end += pair == ROI_CENTER ? begin : 0;
        box.begin[axis] = begin;
        box.end[axis] = min_i64(end, in->shape[axis]);
        if (box.end[axis] <= begin)
            return fail(err, CORELANE_INVALID,
                        "the box from %" PRId64 " to %" PRId64
                        " holds nothing of spatial axis %d, whose length is %" PRId64,
                        begin, end, axis - 1, in->shape[axis]);
    }
    return region_plan(step, &box, NULL, err);
}

const corelane_operation op_spatial_crop = {
    .size = sizeof(corelane_operation),
    .name = "spatial_crop",
    .help = "Keeps the part of a box that lies inside the input; axes that the box does not list "
            "stay whole. An empty result is an error, unlike in MONAI.",
    .kind = CORELANE_OP_SPATIAL,
    .params = params,
    .check = check,
    .plan = plan,
};
