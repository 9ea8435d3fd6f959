#include "kernels/layout/census.h"
#include "kernels/layout/region.h"

enum { SPATIAL_SIZE, LABEL_KEY, FOREGROUND_PROB, OVERHANG, NUM_CLASSES, PADDING };

static const corelane_arg_info params[] = {
    [SPATIAL_SIZE] = PATCH_SIZE_PARAM,
    [LABEL_KEY] = {"label_key", CORELANE_ARG_KEY, "\"label\"",
                   "The key with the classes: its values, or its channels if it has several. Class "
                   "0 is the background.",
                   NULL, CORELANE_ARG_ATTACHED},
    [FOREGROUND_PROB] = {"foreground_prob", CORELANE_ARG_NUMBER, "0.33",
                         "The probability of centring the patch on the foreground.", NULL,
                         PROBABILITY_RANGE},
    [OVERHANG] =
        {"overhang", CORELANE_ARG_INTEGERS, "0",
         "How far a patch may reach beyond each side, for all spatial axes or for each. As in "
         "nnU-Net, one that is centred on the foreground may reach further beyond the high side.",
         NULL, CORELANE_ARG_RANGE, 0, LAYOUT_MAX_LENGTH},
    [NUM_CLASSES] = {"num_classes", CORELANE_ARG_INTEGER, "128",
                     "A number above all values of a label of one channel.", NULL,
                     CORELANE_ARG_ATTACHED | CORELANE_ARG_RANGE, 1, CENSUS_MAX_CLASSES},
    [PADDING] = PAD_PARAMS,
    {NULL},
};

static corelane_status read_label(corelane_step *step, corelane_error *err) {
    struct census *census = step->state;
    const corelane_view *label = census->label = step->args[LABEL_KEY]->tensor;
    TRY(axes_require_same(step->inputs[0], "the input", label, step->args[LABEL_KEY]->text, err));
    TRY(axes_require(label, 1, err));
    census->classes = label->shape[0] == 1 ? step->args[NUM_CLASSES]->integer : label->shape[0];
    return census_init(census, false, err);
}

/* Declares the search for a centre, unless there is no foreground. */
static corelane_status draw_centre(corelane_step *step, bool *has_foreground, corelane_error *err) {
    const struct census *census = step->state;
    if (census_total(census, census->classes) > 0)
        return fail(err, CORELANE_DATA,
                    "%s has values that are not whole numbers below num_classes, which is %" PRId64,
                    step->args[LABEL_KEY]->text, census->classes);
    int64_t present = 0, class_id = 0;
    for (int64_t each = 1; each < census->classes; each++)
        present += census_total(census, each) > 0;
    if (!(*has_foreground = present > 0))
        return CORELANE_OK;
    for (int64_t left = corelane_step_below(step, present); left >= 0;)
        left -= census_total(census, ++class_id) > 0;
    return census_find(step, class_id, corelane_step_below(step, census_total(census, class_id)),
                       err);
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    const struct census *census = step->state;
    int64_t lengths[CORELANE_MAX_DIMS], place = census->place;
    double overhangs[CORELANE_MAX_DIMS];
    TRY(axes_lengths(in, step->args[SPATIAL_SIZE], "spatial_size", lengths, err));
    TRY(arg_per_axis(step->args[OVERHANG], "overhang", in->ndim - 1, overhangs + 1, err));
    TRY(read_label(step, err));
    if (!draw_skip(step, step->args[FOREGROUND_PROB]) && !census->has_place && !step->is_estimate) {
        bool is_searching = true;
        TRY(census->counts ? draw_centre(step, &is_searching, err) : census_survey(step, err));
        if (is_searching)
            return CORELANE_OK;
    }
    corelane_box box = box_whole(in);
    for (int axis = in->ndim - 1; axis >= 1; axis--) {
        int64_t spare = max_i64(2 * (int64_t)overhangs[axis], lengths[axis] - in->shape[axis]);
        int64_t lowest = -((spare + 1) / 2), highest = in->shape[axis] - lengths[axis] - lowest;
        box.begin[axis] = census->has_place
                              ? max_i64(place % in->shape[axis] - lengths[axis] / 2, lowest)
                              : draw_integer(step, lowest, highest);
        box.end[axis] = box.begin[axis] + lengths[axis];
        place /= in->shape[axis];
    }
    return region_plan(step, &box, step->args + PADDING, err);
}

static corelane_status attach(corelane_step *step, corelane_error *err) {
    TRY(read_label(step, err));
    return census_survey(step, err);
}

const corelane_operation op_rand_foreground_crop = {
    .size = sizeof(corelane_operation),
    .name = "rand_foreground_crop",
    .help = "Keeps one patch, as nnU-Net does: at a place drawn evenly, or centred on a random "
            "position of a foreground class that is drawn evenly among those present. What lies "
            "outside the input is padded.",
    .kind = CORELANE_OP_SPATIAL,
    .flags = CORELANE_OPERATION_ONE_GRID | CORELANE_OPERATION_SURVEYS | CORELANE_OPERATION_RANDOM,
    .params = params,
    .plan = plan,
    .state_bytes = sizeof(struct census),
    .attach = attach,
};
