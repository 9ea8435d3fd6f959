#include "kernels/layout/mask.h"
#include "kernels/layout/region.h"

enum {
    SOURCE_KEY,
    THRESHOLD,
    CHANNEL_INDICES,
    MARGIN,
    ALLOW_SMALLER,
    K_DIVISIBLE,
    START_COORD_KEY,
    END_COORD_KEY,
    PADDING
};

static const corelane_arg_info params[] = {
    [SOURCE_KEY] = {"source_key", CORELANE_ARG_KEY, "\"image\"",
                    "The key in which the foreground is found.", NULL, CORELANE_ARG_BARE},
    [THRESHOLD] = {"threshold", CORELANE_ARG_NUMBER, "0",
                   "The foreground is the values above this. It stands for MONAI's select_fn."},
    [CHANNEL_INDICES] = {"channel_indices", CORELANE_ARG_INTEGERS, "null",
                         "The channels to look at. Default: all."},
    [MARGIN] = {"margin", CORELANE_ARG_INTEGERS, "0",
                "Added on both sides of the box, for all spatial axes or for each.", NULL,
                CORELANE_ARG_RANGE, 0, LAYOUT_MAX_LENGTH},
    [ALLOW_SMALLER] = {"allow_smaller", CORELANE_ARG_BOOL, "false",
                       "Cut the margin off at the input's edge, rather than padding."},
    [K_DIVISIBLE] = {"k_divisible", CORELANE_ARG_INTEGERS, "1",
                     "Grow the box until its lengths are multiples of this.", NULL, LENGTH_RANGE},
    [START_COORD_KEY] = {"start_coord_key", CORELANE_ARG_TEXT, "null",
                         "A key to add, with the box's first index on each spatial axis as int64."},
    [END_COORD_KEY] = {"end_coord_key", CORELANE_ARG_TEXT, "null",
                       "The same for the index just past the box."},
    [PADDING] = PAD_PARAMS,
    {NULL},
};

static corelane_status check_source(const corelane_step *step, corelane_error *err) {
    const corelane_view *source = step->args[SOURCE_KEY]->tensor;
    const corelane_arg *channels = step->args[CHANNEL_INDICES];
    TRY(axes_require(step->inputs[0], 1, err));
    TRY(axes_require_same(step->inputs[0], "the input", source, step->args[SOURCE_KEY]->text, err));
    for (size_t i = 0; channels->is_set && i < channels->count; i++)
        if (channels->numbers[i] < (double)-source->shape[0] ||
            channels->numbers[i] >= (double)source->shape[0])
            return fail(err, CORELANE_INVALID, "channel_indices has %.0f, but %s has shape %s",
                        channels->numbers[i], step->args[SOURCE_KEY]->text,
                        shape_text(source->ndim, source->shape).text);
    return CORELANE_OK;
}

static corelane_status find_in_block(const corelane_work *block, void *bounds,
                                     corelane_error *err) {
    (void)err;
    const corelane_arg *channels = block->args[CHANNEL_INDICES];
    struct mask mask = {block->inputs[0], block->input_boxes[0],
                        .test = {.threshold = block->args[THRESHOLD]->number},
                        .channels = channels->is_set ? channels : NULL};
    mask_grow_bounds(&mask, bounds);
    return CORELANE_OK;
}

static void merge(const void *context, void *total, const void *partial) {
    (void)context;
    bounds_merge(total, partial);
}

/* The state is the box around the foreground. */
static corelane_status finish(corelane_step *step, const void *total, corelane_error *err) {
    corelane_box *found = step->state;
    *found = *(const corelane_box *)total;
    if (found->end[1] == 0)
        return fail(err, CORELANE_DATA, "there is no foreground: no value of %s is above %g",
                    step->args[SOURCE_KEY]->text, step->args[THRESHOLD]->number);
    return CORELANE_OK;
}

static corelane_status survey(corelane_step *step, corelane_error *err) {
    corelane_survey bounds = {sizeof bounds,
                              {step->args[SOURCE_KEY]->tensor},
                              .flags = CORELANE_SURVEY_ALL_CHANNELS | CORELANE_SURVEY_ANY_ORDER |
                                       CORELANE_SURVEY_SETS_SHAPE,
                              .total_bytes = sizeof(corelane_box),
                              .partial = find_in_block,
                              .merge = merge,
                              .finish = finish};
    return corelane_step_survey(step, &bounds, err);
}

static corelane_status add_coordinates(corelane_step *step, const corelane_arg *key,
                                       const int64_t *indices, corelane_error *err) {
    int count = step->inputs[0]->ndim - 1;
    return key->is_set ? corelane_step_add_integers(step, key->text, indices + 1, count, err)
                       : CORELANE_OK;
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    double margins[CORELANE_MAX_DIMS], multiples[CORELANE_MAX_DIMS];
    TRY(check_source(step, err));
    TRY(arg_per_axis(step->args[MARGIN], "margin", in->ndim - 1, margins + 1, err));
    TRY(arg_per_axis(step->args[K_DIVISIBLE], "k_divisible", in->ndim - 1, multiples + 1, err));

    corelane_box box = box_whole(in);
    const corelane_box *found = step->is_estimate ? &box : step->state;
    if (found->end[1] == 0 && !step->is_estimate)
        return survey(step, err);
    for (int axis = 1; axis < in->ndim; axis++) {
        int64_t begin = found->begin[axis] - (int64_t)margins[axis];
        int64_t end = found->end[axis] + (int64_t)margins[axis];
        if (step->args[ALLOW_SMALLER]->flag) {
            begin = max_i64(begin, 0);
            end = min_i64(end, in->shape[axis]);
        }
        int64_t multiple = max_i64((int64_t)multiples[axis], 1);
        int64_t length = (int64_t)round_up((uint64_t)(end - begin), (uint64_t)multiple);
        box.begin[axis] = begin - (length - (end - begin)) / 2;
        box.end[axis] = box.begin[axis] + length;
    }
    TRY(add_coordinates(step, step->args[START_COORD_KEY], box.begin, err));
    TRY(add_coordinates(step, step->args[END_COORD_KEY], box.end, err));
    return region_plan(step, &box, step->args + PADDING, err);
}

const corelane_operation op_crop_foreground = {
    .size = sizeof(corelane_operation),
    .name = "crop_foreground",
    .help = "Keeps the box around the values above 0. Finding none is an error, where MONAI gives "
            "an empty volume.",
    .kind = CORELANE_OP_SPATIAL,
    .flags = CORELANE_OPERATION_ONE_GRID | CORELANE_OPERATION_SURVEYS,
    .params = params,
    .state_bytes = sizeof(corelane_box),
    .plan = plan,
};
