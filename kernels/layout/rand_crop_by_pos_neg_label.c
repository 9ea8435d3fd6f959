#include <string.h>

#include "kernels/layout/class_index.h"
#include "kernels/layout/region.h"
#include "kernels/pointwise/pass.h"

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
    [SPATIAL_SIZE] = PATCH_SIZE_PARAM,
    [LABEL_KEY] = {"label_key", CORELANE_ARG_KEY, "\"label\"",
                   "The key whose non-zero values are foreground. Channel 0 of several is "
                   "background.",
                   NULL, CORELANE_ARG_ATTACHED},
    [POS] = {"pos", CORELANE_ARG_NUMBER, "1",
             "A centre is foreground with probability pos / (pos + neg).", NULL, CORELANE_ARG_RANGE,
             0, 1e300},
    [NEG] = {"neg", CORELANE_ARG_NUMBER, "1", "The weight of background centres.", NULL,
             CORELANE_ARG_RANGE, 0, 1e300},
    [NUM_SAMPLES] = NUM_SAMPLES_PARAM,
    [IMAGE_KEY] = {"image_key", CORELANE_ARG_KEY, "null",
                   "If given, background centres lie only where this key is above image_threshold.",
                   NULL, CORELANE_ARG_ATTACHED},
    [IMAGE_THRESHOLD] = {"image_threshold", CORELANE_ARG_NUMBER, "0", "See image_key.", NULL,
                         CORELANE_ARG_ATTACHED},
    [ALLOW_SMALLER] = ALLOW_SMALLER_PARAM,
    [INDEX_KEY] =
        {"index_key", CORELANE_ARG_KEY, "null",
         "The output of pos_neg_index for this label. It saves time and changes no patch."},
    [FG_INDICES_KEY] = {"fg_indices_key", CORELANE_ARG_KEY, "null",
                        "A key that lists the foreground centres, as places in C order. Unless the "
                        "sample has both lists, the label decides.",
                        NULL, CORELANE_ARG_MAY_BE_MISSING},
    [BG_INDICES_KEY] = {"bg_indices_key", CORELANE_ARG_KEY, "null",
                        "The same for the background centres.", NULL, CORELANE_ARG_MAY_BE_MISSING},
    {NULL},
};

/* A patch's centre is drawn as a member of a class. A survey then finds where that lies. */
struct centre {
    enum class_kind kind;
    int64_t slice; /* of the label */
    int64_t rank;  /* among the slice's members, or in the class's list */
    int64_t place; /* in C order */
};

struct centres {
    struct class_index index;
    struct centre *drawn;
    int64_t found_count;
};

static corelane_status check(corelane_step *step, corelane_error *err) {
    if (step->args[POS]->number + step->args[NEG]->number == 0)
        return fail(err, CORELANE_INVALID, "pos and neg cannot both be 0");
    return CORELANE_OK;
}

/* ---- Drawing the centres ---- */

static corelane_status fail_index(const corelane_arg *const *args, corelane_error *err) {
    if (!args[INDEX_KEY]->is_set)
        return fail(err, CORELANE_FORMAT, "the cached index of %s is damaged",
                    args[LABEL_KEY]->text);
    return fail(err, CORELANE_INVALID, "%s is not what pos_neg_index gives for %s",
                args[INDEX_KEY]->text, args[LABEL_KEY]->text);
}

static bool has_lists(const corelane_arg *const *args) {
    return args[FG_INDICES_KEY]->is_set && args[BG_INDICES_KEY]->is_set;
}

static const corelane_arg *list_of(const corelane_arg *const *args, enum class_kind kind) {
    return args[kind == CLASS_FOREGROUND ? FG_INDICES_KEY : BG_INDICES_KEY];
}

/* Draws each centre's class, and its rank among the class's `totals` members. */
static corelane_status draw_centres(corelane_step *step, const int64_t totals[CLASS_COUNT],
                                    corelane_error *err) {
    struct centres *centres = step->state;
    int64_t count = step->args[NUM_SAMPLES]->integer;
    double pos = step->args[POS]->number, neg = step->args[NEG]->number;
    if (!(centres->drawn = corelane_step_memory(step, (size_t)count * sizeof *centres->drawn)))
        return fail_memory(err);
    for (struct centre *centre = centres->drawn; centre < centres->drawn + count; centre++) {
        bool wants_foreground = corelane_step_uniform(step) < pos / (pos + neg);
        bool is_foreground =
            totals[CLASS_BACKGROUND] == 0 || (wants_foreground && totals[CLASS_FOREGROUND] > 0);
        centre->kind = is_foreground ? CLASS_FOREGROUND : CLASS_BACKGROUND;
        centre->rank = corelane_step_below(step, totals[centre->kind]);
    }
    return CORELANE_OK;
}

static corelane_status draw_from_lists(corelane_step *step, corelane_error *err) {
    int64_t totals[CLASS_COUNT];
    for (enum class_kind kind = 0; kind < CLASS_COUNT; kind++) {
        const corelane_arg *list = list_of(step->args, kind);
        if (list->tensor->ndim != 1)
            return fail(err, CORELANE_INVALID, "%s must have one axis, but has shape %s",
                        list->text, shape_text(list->tensor->ndim, list->tensor->shape).text);
        totals[kind] = list->tensor->shape[0];
    }
    if (totals[CLASS_FOREGROUND] + totals[CLASS_BACKGROUND] == 0)
        return fail(err, CORELANE_DATA, "no patch has a centre: %s and %s are empty",
                    step->args[FG_INDICES_KEY]->text, step->args[BG_INDICES_KEY]->text);
    return draw_centres(step, totals, err);
}

static corelane_status draw_from_index(corelane_step *step, const void *total,
                                       corelane_error *err) {
    struct centres *centres = step->state;
    const struct class_index *index = &centres->index;
    int64_t length = class_index_length(index), totals[CLASS_COUNT] = {0};
    int64_t *counts = corelane_step_memory(step, (size_t)length * sizeof *counts);
    if (!counts)
        return fail_memory(err);
    if (step->args[INDEX_KEY]->is_set)
        memcpy(counts, total, (size_t)length * sizeof *counts);
    else
        class_index_finish(index, total, counts);
    for (int64_t i = 0; i < length; i++) {
        if (counts[i] < 0 || counts[i] > index->slice_positions)
            return fail_index(step->args, err);
        totals[i >= index->slices] += counts[i];
    }
    if (totals[CLASS_FOREGROUND] + totals[CLASS_BACKGROUND] == 0)
        return fail(
            err, CORELANE_DATA,
            "no patch has a centre: %s has no foreground, and the image is nowhere above %g",
            step->args[LABEL_KEY]->text, index->image_threshold);
    TRY(draw_centres(step, totals, err));
    for (int64_t patch = 0; patch < step->args[NUM_SAMPLES]->integer; patch++) {
        struct centre *centre = &centres->drawn[patch];
        for (const int64_t *own = counts + centre->kind * index->slices;
             centre->rank >= own[centre->slice]; centre->slice++)
            centre->rank -= own[centre->slice];
    }
    return CORELANE_OK;
}

static corelane_status read_numbers(const corelane_work *block, void *numbers,
                                    corelane_error *err) {
    corelane_view out;
    TRY(corelane_view_init(&out, numbers, CORELANE_INT64, 1, block->inputs[0]->shape, err));
    pass_copy(block->inputs[0], &out, NULL);
    return CORELANE_OK;
}

static corelane_status survey_index(corelane_step *step, corelane_error *err) {
    struct centres *centres = step->state;
    corelane_survey survey = class_index_survey(&centres->index);
    survey.flags |= CORELANE_SURVEY_ATTACHED;
    if (step->args[INDEX_KEY]->is_set) {
        const corelane_view *given = step->args[INDEX_KEY]->tensor;
        if (given->dtype != CORELANE_INT64 || given->ndim != 1 ||
            given->shape[0] != class_index_length(&centres->index))
            return fail_index(step->args, err);
        survey = (corelane_survey){sizeof survey,
                                   {given},
                                   .flags = CORELANE_SURVEY_ONE_BLOCK,
                                   .total_bytes = survey.total_bytes,
                                   .partial = read_numbers};
    }
    survey.finish = draw_from_index;
    return corelane_step_survey(step, &survey, err);
}

/* ---- Finding where they lie ---- */

/* The total is the centre's place, or -1 for none, and then room for counts. */
static corelane_status find_in_slice(const corelane_work *block, void *total, corelane_error *err) {
    (void)err;
    const struct centres *centres = block->context;
    const struct centre *centre = &centres->drawn[centres->found_count];
    int64_t *place = total;
    *place = classes_find(classes_of_block(block, centres->index.image_threshold),
                          centres->index.label->shape, centre->kind, centre->rank, place + 1);
    return CORELANE_OK;
}

static corelane_status take_place(corelane_step *step, const void *total, corelane_error *err) {
    struct centres *centres = step->state;
    struct centre *centre = &centres->drawn[centres->found_count++];
    int64_t positions = centres->index.slices * centres->index.slice_positions;
    centre->place = *(const int64_t *)total;
    if (centre->place >= 0 && centre->place < positions)
        return CORELANE_OK;
    if (!has_lists(step->args))
        return fail_index(step->args, err);
    return fail(err, CORELANE_DATA, "%s holds %" PRId64 ", but %s has %" PRId64 " positions",
                list_of(step->args, centre->kind)->text, centre->place, step->args[LABEL_KEY]->text,
                positions);
}

static corelane_status survey_next_centre(corelane_step *step, corelane_error *err) {
    const struct centres *centres = step->state;
    const struct class_index *index = &centres->index;
    const struct centre *centre = &centres->drawn[centres->found_count];
    corelane_box box = {{centre->rank}, {centre->rank + 1}};
    corelane_survey survey = {sizeof survey,
                              .box = &box,
                              .flags = CORELANE_SURVEY_ONE_BLOCK,
                              .total_bytes = sizeof(int64_t),
                              .context = centres,
                              .partial = read_numbers,
                              .finish = take_place};
    if (has_lists(step->args)) {
        survey.inputs[0] = list_of(step->args, centre->kind)->tensor;
        return corelane_step_survey(step, &survey, err);
    }
    box = box_whole(index->label);
    box.begin[1] = centre->slice;
    box.end[1] = centre->slice + 1;
    survey.inputs[0] = index->label;
    survey.inputs[1] = centre->kind == CLASS_BACKGROUND ? index->image : NULL;
    survey.flags |= CORELANE_SURVEY_ALL_CHANNELS;
    survey.partial = find_in_slice;
    for (int axis = 2; axis < index->label->ndim; axis++)
        survey.total_bytes += CLASS_COUNT * (size_t)index->label->shape[axis] * sizeof(int64_t);
    return corelane_step_survey(step, &survey, err);
}

/* ---- The plan ---- */

static corelane_status read_label(corelane_step *step, corelane_error *err) {
    const corelane_arg *const *args = step->args;
    struct centres *centres = step->state;
    TRY(axes_require_same(step->inputs[0], "the input", args[LABEL_KEY]->tensor,
                          args[LABEL_KEY]->text, err));
    return class_index_init(&centres->index, args[LABEL_KEY]->tensor, args[IMAGE_KEY],
                            args[IMAGE_THRESHOLD], err);
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const struct centres *centres = step->state;
    int64_t count = step->args[NUM_SAMPLES]->integer;
    bool has_place = step->patch >= 0 && !step->is_estimate;
    corelane_box box;
    TRY(region_around(step, has_place ? centres->drawn[step->patch].place : 0,
                      step->args[SPATIAL_SIZE], step->args[ALLOW_SMALLER], &box, err));
    TRY(read_label(step, err));
    if (step->patch >= 0)
        return region_plan(step, &box, NULL, err);
    if (step->is_estimate || centres->found_count == count)
        return corelane_step_patches(step, (int32_t)count, err);
    if (!centres->drawn && !has_lists(step->args))
        return survey_index(step, err);
    if (!centres->drawn)
        TRY(draw_from_lists(step, err));
    return survey_next_centre(step, err);
}

static corelane_status attach(corelane_step *step, corelane_error *err) {
    if (has_lists(step->args) || step->args[INDEX_KEY]->is_set)
        return CORELANE_OK;
    TRY(read_label(step, err));
    return survey_index(step, err);
}

const corelane_operation op_rand_crop_by_pos_neg_label = {
    .size = sizeof(corelane_operation),
    .name = "rand_crop_by_pos_neg_label",
    .help = "Cuts patches around random foreground and background positions, moved as far as they "
            "need to fit. If one class is empty, all centres come from the other. Later steps draw "
            "once for each patch.",
    .kind = CORELANE_OP_SPATIAL,
    .flags = CORELANE_OPERATION_ONE_GRID | CORELANE_OPERATION_SURVEYS | CORELANE_OPERATION_RANDOM,
    .params = params,
    .check = check,
    .state_bytes = sizeof(struct centres),
    .plan = plan,
    .attach = attach,
};
