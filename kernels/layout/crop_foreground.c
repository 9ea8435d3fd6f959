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
                         "A key to add, with the box's first index on each spatial axis as int64. "
                         "It counts as a label.",
                         NULL, ARG_NAMES_NOTE},
    [END_COORD_KEY] = {"end_coord_key", CORELANE_ARG_TEXT, "null",
                       "The same for the index just past the box.", NULL, ARG_NAMES_NOTE},
    [PADDING] = PAD_PARAMS,
    {NULL},
};

static corelane_status check_source(const corelane_call *call, corelane_error *err) {
    const corelane_view *source = call->args[SOURCE_KEY]->tensor;
    const corelane_arg *channels = call->args[CHANNEL_INDICES];
    TRY(axes_require(call->inputs[0], 1, err));
    TRY(axes_require_same(call->inputs[0], "the input", source, call->args[SOURCE_KEY]->text, err));
    for (size_t i = 0; channels->is_set && i < channels->count; i++)
        if (channels->numbers[i] < (double)-source->shape[0] ||
            channels->numbers[i] >= (double)source->shape[0])
            return fail(err, CORELANE_INVALID, "channel_indices has %.0f, but %s has shape %s",
                        channels->numbers[i], call->args[SOURCE_KEY]->text,
                        shape_text(source->ndim, source->shape).text);
    return CORELANE_OK;
}

static corelane_status plan(corelane_call *call, corelane_error *err) {
    const corelane_view *in = call->inputs[0];
    double margins[CORELANE_MAX_DIMS], multiples[CORELANE_MAX_DIMS];
    TRY(check_source(call, err));
    TRY(arg_per_axis(call->args[MARGIN], "margin", in->ndim - 1, margins + 1, err));
    TRY(arg_per_axis(call->args[K_DIVISIBLE], "k_divisible", in->ndim - 1, multiples + 1, err));

    struct box box = region_whole(in);
    const struct box *found = call->is_surveyed ? call->state : &box;
    for (int axis = 1; axis < in->ndim; axis++) {
        int64_t begin = found->begin[axis] - (int64_t)margins[axis];
        int64_t end = found->end[axis] + (int64_t)margins[axis];
        if (call->args[ALLOW_SMALLER]->flag) {
            begin = max_i64(begin, 0);
            end = min_i64(end, in->shape[axis]);
        }
        int64_t multiple = max_i64((int64_t)multiples[axis], 1);
        int64_t length = (int64_t)round_up((uint64_t)(end - begin), (uint64_t)multiple);
        box.begin[axis] = begin - (length - (end - begin)) / 2;
        /* A smaller box may be grown over the edge where the whole input is not, so the bound that
         * precedes the survey reaches over it too, and has memory planned for it. */
        if (!call->is_surveyed && multiple > 1)
            box.begin[axis] = min_i64(box.begin[axis], -1);
        box.end[axis] = box.begin[axis] + length;
    }
    call_add_note(call, call->args[START_COORD_KEY], box.begin + 1, in->ndim - 1);
    call_add_note(call, call->args[END_COORD_KEY], box.end + 1, in->ndim - 1);
    TRY(region_plan(call, &box, call->args + PADDING, err));
    if (!call->is_surveyed) {
        call_from(call)->has_window = false;
        call->extent = 1;
        call->scratch_bytes = mask_bounds_scratch_bytes(call->threads);
    }
    return CORELANE_OK;
}

static corelane_status survey(corelane_call *call, corelane_error *err) {
    const corelane_arg *channels = call->args[CHANNEL_INDICES];
    struct mask mask = {
        .view = call->args[SOURCE_KEY]->tensor,
        .test = {.threshold = call->args[THRESHOLD]->number},
        .channels = channels->is_set ? channels : NULL,
    };
    if (!mask_bounds(&mask, call->threads, call->scratch, call->state))
        return fail(err, CORELANE_DATA, "there is no foreground: no value of %s is above %g",
                    call->args[SOURCE_KEY]->text, mask.test.threshold);
    return CORELANE_OK;
}

const corelane_op op_crop_foreground = {
    .name = "crop_foreground",
    .help = "Keeps the box around the values above 0. Finding none is an error, where MONAI gives "
            "an empty volume.",
    .kind = CORELANE_OP_SPATIAL,
    .flags = CORELANE_OP_LAZY,
    .params = params,
    .plan = plan,
    .survey = survey,
    .run = region_run,
};
