#include "kernels/layout/region.h"

enum { ROI_CENTER, ROI_SIZE, ROI_START, ROI_END, IGNORE_EXTRA, ROI_SLICES };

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
    [ROI_SLICES] = {"roi_slices", CORELANE_ARG_NESTED, "null",
                    "In place of a pair above: for each axis in turn, [start, stop], or [start] to "
                    "go on to the end. A negative index counts from the end, as in Python.",
                    NULL, LENGTH_RANGE},
    {NULL},
};

/* The place in `params` of the pair that is in use. */
static int given_pair(const corelane_step *step) {
    return step->args[ROI_CENTER]->is_set ? ROI_CENTER : ROI_START;
}

static corelane_status check_slices(const corelane_arg *slices, corelane_error *err) {
    bool is_valid = slices->is_list;
    for (size_t i = 0; is_valid && i < slices->count; i++) {
        const corelane_arg *slice = slices->items[i];
        is_valid = slice->is_list && (slice->count == 1 || slice->count == 2);
        for (size_t k = 0; is_valid && k < slice->count; k++)
            is_valid = slice->numbers[k] == (double)(int64_t)slice->numbers[k];
    }
    return is_valid
               ? CORELANE_OK
               : fail(err, CORELANE_INVALID,
                      "roi_slices must be a list of [start, stop] or [start], in whole numbers");
}

static corelane_status check(corelane_step *step, corelane_error *err) {
    int pair = given_pair(step);
    const corelane_arg *slices = step->args[ROI_SLICES];
    for (int i = ROI_CENTER; i <= ROI_END; i++)
        if (step->args[i]->is_set != (!slices->is_set && (i == pair || i == pair + 1)))
            return fail(
                err, CORELANE_INVALID,
                "give either roi_center and roi_size, or roi_start and roi_end, or roi_slices");
    if (slices->is_set)
        return check_slices(slices, err);
    size_t first = step->args[pair]->count, second = step->args[pair + 1]->count;
    if (first != second && first != 1 && second != 1)
        return fail(err, CORELANE_INVALID, "%s has %zu values but %s has %zu", params[pair].name,
                    first, params[pair + 1].name, second);
    return CORELANE_OK;
}

static int64_t value_for(const corelane_arg *arg, int axis) {
    return (int64_t)arg->numbers[arg->count == 1 ? 0 : axis - 1];
}

/* The box's first index on one axis, which is not negative, and the index just past it. */
static void find_ends(const corelane_step *step, int axis, int64_t *begin, int64_t *end) {
    int64_t length = step->inputs[0]->shape[axis];
    if (step->args[ROI_SLICES]->is_set) {
        const corelane_arg *slice = step->args[ROI_SLICES]->items[axis - 1];
        int64_t start = (int64_t)slice->numbers[0];
        int64_t stop = slice->count == 2 ? (int64_t)slice->numbers[1] : length;
        *begin = start < 0 ? max_i64(start + length, 0) : start;
        *end = stop < 0 ? stop + length : stop;
        return;
    }
    int pair = given_pair(step);
    int64_t first = value_for(step->args[pair], axis),
            second = value_for(step->args[pair + 1], axis);
    *begin = max_i64(pair == ROI_CENTER ? first - second / 2 : first, 0);
    *end = pair == ROI_CENTER ? *begin + second : second;
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    int64_t count = 0;
    for (int i = ROI_CENTER; i <= ROI_SLICES; i++)
        if (i != IGNORE_EXTRA && step->args[i]->is_set)
            count = max_i64(count, (int64_t)step->args[i]->count);
    if (count >= in->ndim && !step->args[IGNORE_EXTRA]->flag)
        return fail(err, CORELANE_INVALID,
                    "the box has %" PRId64 " axes but the input has shape %s, channels first",
                    count, shape_text(in->ndim, in->shape).text);
    corelane_box box = box_whole(in);
    for (int axis = 1; axis <= count && axis < in->ndim; axis++) {
        int64_t begin, end;
        find_ends(step, axis, &begin, &end);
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
