#include <math.h>

#include "kernels/layout/census.h"
#include "kernels/layout/region.h"

enum {
    SPATIAL_SIZE,
    LABEL_KEY,
    RATIOS,
    NUM_CLASSES,
    NUM_SAMPLES,
    IMAGE_KEY,
    IMAGE_THRESHOLD,
    ALLOW_SMALLER,
    WARN,
    MAX_PER_CLASS
};

static const corelane_arg_info params[] = {
    [SPATIAL_SIZE] = PATCH_SIZE_PARAM,
    [LABEL_KEY] =
        {"label_key", CORELANE_ARG_KEY, "\"label\"",
         "The key with the classes: its values from 0, or its channels if it has several.", NULL,
         CORELANE_ARG_ATTACHED},
    [RATIOS] = {"ratios", CORELANE_ARG_NUMBERS, "null",
                "How likely each class is, against the others. Default: all alike.", NULL,
                CORELANE_ARG_RANGE, 0, 1e300},
    [NUM_CLASSES] = {"num_classes", CORELANE_ARG_INTEGER, "null",
                     "How many classes a label of one channel has, with the background.", NULL,
                     CORELANE_ARG_ATTACHED | CORELANE_ARG_RANGE, 1, CENSUS_MAX_CLASSES},
    [NUM_SAMPLES] = NUM_SAMPLES_PARAM,
    [IMAGE_KEY] = {"image_key", CORELANE_ARG_KEY, "null",
                   "If given, centres lie only where this key is above image_threshold.", NULL,
                   CORELANE_ARG_ATTACHED},
    [IMAGE_THRESHOLD] = {"image_threshold", CORELANE_ARG_NUMBER, "0", "See image_key.", NULL,
                         CORELANE_ARG_ATTACHED},
    [ALLOW_SMALLER] = ALLOW_SMALLER_PARAM,
    [WARN] = {"warn", CORELANE_ARG_BOOL, "true",
              "Warn of a class that has a ratio above 0 but no position."},
    [MAX_PER_CLASS] = {"max_samples_per_class", CORELANE_ARG_INTEGER, "null",
                       "Draw among only this many positions of a class, spread evenly in C order.",
                       NULL, CORELANE_ARG_ATTACHED | CORELANE_ARG_RANGE, 1, LAYOUT_MAX_LENGTH},
    {NULL},
};

struct class_centre {
    int64_t class_id, rank, place;
};

struct class_centres {
    struct census census;
    struct class_centre *drawn;
    int64_t found_count;
};

static corelane_status read_label(corelane_step *step, corelane_error *err) {
    const corelane_arg *const *args = step->args;
    struct census *census = step->state;
    const corelane_view *label = census->label = args[LABEL_KEY]->tensor;
    TRY(axes_require_same(step->inputs[0], "the input", label, args[LABEL_KEY]->text, err));
    TRY(axes_require(label, 1, err));
    if (label->shape[0] == 1 && !args[NUM_CLASSES]->is_set)
        return fail(err, CORELANE_INVALID, "%s has one channel, so give num_classes",
                    args[LABEL_KEY]->text);
    census->image = args[IMAGE_KEY]->tensor;
    census->image_threshold = args[IMAGE_THRESHOLD]->number;
    census->classes = label->shape[0] == 1 ? args[NUM_CLASSES]->integer : label->shape[0];
    if (args[RATIOS]->is_set && (int64_t)args[RATIOS]->count != census->classes)
        return fail(err, CORELANE_INVALID, "ratios has %zu values for %" PRId64 " classes",
                    args[RATIOS]->count, census->classes);
    return census_init(census, args[MAX_PER_CLASS]->is_set, err);
}

static double ratio_of(const corelane_step *step, int64_t class_id) {
    return step->args[RATIOS]->is_set ? step->args[RATIOS]->numbers[class_id] : 1;
}

static int64_t draw_rank(corelane_step *step, int64_t total) {
    const corelane_arg *most = step->args[MAX_PER_CLASS];
    if (!most->is_set || total <= most->integer)
        return corelane_step_below(step, total);
    double apart = (double)(total - 1) / (double)max_i64(most->integer - 1, 1);
    return llrint((double)corelane_step_below(step, most->integer) * apart);
}

static corelane_status draw_centres(corelane_step *step, corelane_error *err) {
    struct class_centres *centres = step->state;
    const struct census *census = &centres->census;
    int64_t count = step->args[NUM_SAMPLES]->integer, missing = -1;
    double *ratios = corelane_step_memory(step, (size_t)census->classes * sizeof *ratios), sum = 0;
    if (!ratios ||
        !(centres->drawn = corelane_step_memory(step, (size_t)count * sizeof *centres->drawn)))
        return fail_memory(err);
    for (int64_t class_id = census->classes - 1; class_id >= 0; class_id--) {
        sum += ratios[class_id] = census_total(census, class_id) > 0 ? ratio_of(step, class_id) : 0;
        missing = ratios[class_id] != ratio_of(step, class_id) ? class_id : missing;
    }
    if (sum == 0)
        return fail(err, CORELANE_DATA,
                    "no patch has a centre: %s has none of the classes whose ratio is above 0",
                    step->args[LABEL_KEY]->text);
    if (missing >= 0 && step->args[WARN]->flag)
        step_warn(step, "class %" PRId64 " has no position to centre a patch on", missing);
    for (struct class_centre *centre = centres->drawn; centre < centres->drawn + count; centre++) {
        centre->class_id = draw_weighted(step, ratios, census->classes);
        centre->rank = draw_rank(step, census_total(census, centre->class_id));
    }
    return CORELANE_OK;
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    struct class_centres *centres = step->state;
    int64_t count = step->args[NUM_SAMPLES]->integer;
    bool has_place = step->patch >= 0 && !step->is_estimate;
    corelane_box box;
    TRY(region_around(step, has_place ? centres->drawn[step->patch].place : 0,
                      step->args[SPATIAL_SIZE], step->args[ALLOW_SMALLER], &box, err));
    TRY(read_label(step, err));
    if (step->patch >= 0)
        return region_plan(step, &box, NULL, err);
    if (step->is_estimate)
        return corelane_step_patches(step, (int32_t)count, err);
    if (!centres->census.counts)
        return census_survey(step, err);
    if (!centres->drawn)
        TRY(draw_centres(step, err));
    CHECK(centres->drawn);
    if (centres->census.has_place)
        centres->drawn[centres->found_count++].place = centres->census.place;
    if (centres->found_count == count)
        return corelane_step_patches(step, (int32_t)count, err);
    const struct class_centre *next = &centres->drawn[centres->found_count];
    return census_find(step, next->class_id, next->rank, err);
}

static corelane_status attach(corelane_step *step, corelane_error *err) {
    TRY(read_label(step, err));
    return census_survey(step, err);
}

const corelane_operation op_rand_crop_by_label_classes = {
    .size = sizeof(corelane_operation),
    .name = "rand_crop_by_label_classes",
    .help = "Cuts patches around random positions of classes that are drawn by their ratios, moved "
            "as far as they need to fit. A class with no position is left out. Later steps draw "
            "once for each patch.",
    .kind = CORELANE_OP_SPATIAL,
    .flags = CORELANE_OPERATION_ONE_GRID | CORELANE_OPERATION_SURVEYS | CORELANE_OPERATION_RANDOM,
    .params = params,
    .plan = plan,
    .state_bytes = sizeof(struct class_centres),
    .attach = attach,
};
