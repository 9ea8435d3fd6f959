#include <string.h>

#include "kernels/layout/mask.h"
#include "kernels/layout/region.h"
#include "kernels/pointwise/stage.h"

#define MAX_SAMPLES 512

enum {
    SPATIAL_SIZE,
    LABEL_KEY,
    POS,
    NEG,
    NUM_SAMPLES,
    IMAGE_KEY,
    IMAGE_THRESHOLD,
    ALLOW_SMALLER,
    INDEX_KEY,
    FG_INDICES_KEY,
    BG_INDICES_KEY
};

static const corelane_arg_info params[] = {
    [SPATIAL_SIZE] =
        {"spatial_size", CORELANE_ARG_INTEGERS, NULL,
         "A patch's length, for all spatial axes or for each; -1 means the whole axis.", NULL,
         BARE_LENGTH_RANGE},
    [LABEL_KEY] = {"label_key", CORELANE_ARG_KEY, "\"label\"",
                   "The key whose non-zero values are foreground. Channel 0 of several is "
                   "background."},
    [POS] = {"pos", CORELANE_ARG_NUMBER, "1",
             "A centre is foreground with probability pos / (pos + neg).", NULL, CORELANE_ARG_RANGE,
             0, 1e300},
    [NEG] = {"neg", CORELANE_ARG_NUMBER, "1", "The weight of background centres.", NULL,
             CORELANE_ARG_RANGE, 0, 1e300},
    [NUM_SAMPLES] = {"num_samples", CORELANE_ARG_INTEGER, "1", "The number of patches.", NULL,
                     CORELANE_ARG_RANGE, 1, MAX_SAMPLES},
    [IMAGE_KEY] =
        {"image_key", CORELANE_ARG_KEY, "null",
         "If given, background centres lie only where this key is above image_threshold."},
    [IMAGE_THRESHOLD] = {"image_threshold", CORELANE_ARG_NUMBER, "0", "See image_key."},
    [ALLOW_SMALLER] = {"allow_smaller", CORELANE_ARG_BOOL, "false",
                       "Give smaller patches of an input that is too small, rather than an error."},
    [INDEX_KEY] =
        {"index_key", CORELANE_ARG_KEY, "null",
         "The output of pos_neg_index for this label. It saves time and changes no patch."},
    [FG_INDICES_KEY] = {"fg_indices_key", CORELANE_ARG_KEY, "null",
                        "A key that lists the foreground centres, as places in C order. Unless the "
                        "sample has both lists, the label decides.",
                        NULL, ARG_MAY_BE_MISSING},
    [BG_INDICES_KEY] = {"bg_indices_key", CORELANE_ARG_KEY, "null",
                        "The same for the background centres.", NULL, ARG_MAY_BE_MISSING},
    {NULL},
};

/* The survey leaves each patch's centre in the state, as its place in C order. */
_Static_assert(MAX_SAMPLES * sizeof(int64_t) <= REGION_STATE_OFFSET, "the centres fit");

static corelane_status check(corelane_call *call, corelane_error *err) {
    if (call->args[POS]->number + call->args[NEG]->number == 0)
        return fail(err, CORELANE_INVALID, "pos and neg cannot both be 0");
    return CORELANE_OK;
}

static corelane_status read_classes(const corelane_call *call, struct classes *classes,
                                    corelane_error *err) {
    const corelane_arg *image = call->args[IMAGE_KEY];
    return classes_init(classes, call->args[LABEL_KEY]->tensor,
                        image->is_set ? image->tensor : NULL, call->args[IMAGE_THRESHOLD]->number,
                        err);
}

static corelane_status fail_index(const corelane_call *call, corelane_error *err) {
    return fail(err, CORELANE_INVALID, "%s is not what pos_neg_index gives for %s",
                call->args[INDEX_KEY]->text, call->args[LABEL_KEY]->text);
}

static corelane_status plan(corelane_call *call, corelane_error *err) {
    const corelane_view *in = call->inputs[0];
    const corelane_arg *label = call->args[LABEL_KEY];
    struct classes classes;
    int64_t lengths[CORELANE_MAX_DIMS];
    TRY(axes_lengths(in, call->args[SPATIAL_SIZE], "spatial_size", lengths, err));
    TRY(axes_require_same(in, "the input", label->tensor, label->text, err));
    TRY(read_classes(call, &classes, err));

    int64_t place = call->is_surveyed ? ((const int64_t *)call->state)[call->patch] : 0;
    struct box box = region_whole(in);
    for (int axis = in->ndim - 1; axis >= 1; axis--) {
        int64_t available = in->shape[axis], length = min_i64(lengths[axis], available);
        if (available == 0 || (length < lengths[axis] && !call->args[ALLOW_SMALLER]->flag))
            return fail(err, CORELANE_INVALID,
                        "patches of %s do not fit in %s; pad it first with spatial_pad",
                        shape_text(in->ndim - 1, lengths + 1).text,
                        shape_text(in->ndim - 1, in->shape + 1).text);
        box.begin[axis] = min_i64(max_i64(place % available - length / 2, 0), available - length);
        box.end[axis] = box.begin[axis] + length;
        place /= available;
    }
    call->patch_count = (int32_t)call->args[NUM_SAMPLES]->integer;
    if (!call->is_surveyed)
        call->scratch_bytes = (size_t)classes_index_length(&classes) * sizeof(int64_t) +
                              classes_scratch_bytes(&classes, call->threads);
    return region_plan(call, &box, NULL, err);
}

/* Puts the index at the start of the scratch, and the size of each class in `totals`. */
static corelane_status obtain_index(corelane_call *call, const struct classes *classes,
                                    int64_t totals[CLASS_COUNT], corelane_error *err) {
    int64_t *index = call->scratch, length = classes_index_length(classes);
    const corelane_view *given =
        call->args[INDEX_KEY]->is_set ? call->args[INDEX_KEY]->tensor : NULL;
    if (!given)
        classes_index(classes, call->threads, index + length, index);
    else if (given->dtype != CORELANE_INT64 || given->ndim != 1 || given->shape[0] != length)
        return fail_index(call, err);
    int64_t slices = length / CLASS_COUNT, most = corelane_view_count(classes->label.view) / slices;
    for (int64_t i = 0; i < length; i++) {
        if (given)
            memcpy(&index[i], (const char *)given->data + i * given->strides[0], sizeof *index);
        if (given && (index[i] < 0 || index[i] > most))
            return fail_index(call, err);
        totals[i >= slices] += index[i];
    }
    return CORELANE_OK;
}

static enum class_kind draw_class(corelane_call *call, const int64_t totals[CLASS_COUNT]) {
    double pos = call->args[POS]->number, neg = call->args[NEG]->number;
    bool wants_foreground = corelane_call_uniform(call) < pos / (pos + neg);
    bool is_foreground =
        totals[CLASS_BACKGROUND] == 0 || (wants_foreground && totals[CLASS_FOREGROUND] > 0);
    return is_foreground ? CLASS_FOREGROUND : CLASS_BACKGROUND;
}

static corelane_status draw_from_lists(corelane_call *call, corelane_error *err) {
    const corelane_arg *lists[] = {[CLASS_FOREGROUND] = call->args[FG_INDICES_KEY],
                                   [CLASS_BACKGROUND] = call->args[BG_INDICES_KEY]};
    int64_t totals[CLASS_COUNT], *places = call->state;
    for (int kind = 0; kind < CLASS_COUNT; kind++) {
        const corelane_view *list = lists[kind]->tensor;
        if (list->ndim != 1)
            return fail(err, CORELANE_INVALID, "%s must have one axis, but has shape %s",
                        lists[kind]->text, shape_text(list->ndim, list->shape).text);
        totals[kind] = list->shape[0];
    }
    if (totals[CLASS_FOREGROUND] + totals[CLASS_BACKGROUND] == 0)
        return fail(err, CORELANE_DATA, "no patch has a centre: %s and %s are empty",
                    lists[CLASS_FOREGROUND]->text, lists[CLASS_BACKGROUND]->text);
    const corelane_view *label = call->args[LABEL_KEY]->tensor;
    int64_t voxels = corelane_view_count(label) / label->shape[0];
    for (int64_t patch = 0; patch < call->args[NUM_SAMPLES]->integer; patch++) {
        enum class_kind kind = draw_class(call, totals);
        const corelane_view *list = lists[kind]->tensor;
        const char *entry =
            (const char *)list->data + call_draw_below(call, totals[kind]) * list->strides[0];
        cast_row(list->dtype, entry, CORELANE_INT64, &places[patch], 1);
        if (places[patch] < 0 || places[patch] >= voxels)
            return fail(err, CORELANE_DATA,
                        "%s holds %" PRId64 ", but %s has %" PRId64 " positions", lists[kind]->text,
                        places[patch], call->args[LABEL_KEY]->text, voxels);
    }
    return CORELANE_OK;
}

static corelane_status draw_from_label(corelane_call *call, corelane_error *err) {
    struct classes classes;
    int64_t totals[CLASS_COUNT] = {0};
    TRY(read_classes(call, &classes, err));
    TRY(obtain_index(call, &classes, totals, err));
    if (totals[CLASS_FOREGROUND] + totals[CLASS_BACKGROUND] == 0)
        return fail(
            err, CORELANE_DATA,
            "no patch has a centre: %s has no foreground, and the image is nowhere above %g",
            call->args[LABEL_KEY]->text, call->args[IMAGE_THRESHOLD]->number);

    const corelane_view *label = classes.label.view;
    int64_t *index = call->scratch, *places = call->state;
    for (int64_t patch = 0; patch < call->args[NUM_SAMPLES]->integer; patch++) {
        enum class_kind kind = draw_class(call, totals);
        int64_t centre[CORELANE_MAX_DIMS], rank = call_draw_below(call, totals[kind]);
        if (!classes_find(&classes, index, kind, rank, index + classes_index_length(&classes),
                          centre))
            return fail_index(call, err);
        places[patch] = 0;
        for (int axis = 1; axis < label->ndim; axis++)
            places[patch] = places[patch] * label->shape[axis] + centre[axis];
    }
    return CORELANE_OK;
}

static corelane_status survey(corelane_call *call, corelane_error *err) {
    bool has_lists = call->args[FG_INDICES_KEY]->is_set && call->args[BG_INDICES_KEY]->is_set;
    return has_lists ? draw_from_lists(call, err) : draw_from_label(call, err);
}

const corelane_op op_rand_crop_by_pos_neg_label = {
    .name = "rand_crop_by_pos_neg_label",
    .help = "Cuts patches around random foreground and background positions, moved as far as they "
            "need to fit. If one class is empty, all centres come from the other. Later steps draw "
            "once for each patch.",
    .kind = CORELANE_OP_SPATIAL,
    .flags = CORELANE_OP_LAZY | CORELANE_OP_RANDOM,
    .params = params,
    .check = check,
    .plan = plan,
    .survey = survey,
};
