#include <math.h>

#include "kernels/spatial/stretch.h"

enum {
    SPATIAL_SIZE,
    SIZE_MODE,
    SIZE,
    MAX_SIZE,
    MODE,
    INTERPOLATION,
    ALIGN_CORNERS,
    ANTIALIAS,
    ANTI_ALIASING,
    ANTI_ALIASING_SIGMA,
    DTYPE,
    BLEND_LABELS,
    NOMINAL_AFFINE,
    BACKEND,
    DRAFT
};
enum { SIZE_ALL, SIZE_LONGEST };

static const corelane_arg_info params[] = {
    [SPATIAL_SIZE] = {"spatial_size", CORELANE_ARG_INTEGERS, "null",
                      "MONAI's form: the length of each spatial axis, where -1 keeps the input's. "
                      "Further lengths add axes."},
    [SIZE_MODE] = {"size_mode", CORELANE_ARG_CHOICE, "\"all\"",
                   "With longest, spatial_size is the length of the longest axis, and the others "
                   "keep their proportions.",
                   "all|longest"},
    [SIZE] = {"size", CORELANE_ARG_INTEGERS, "null",
              "torchvision's form, for pictures: the length of the shorter side, or the height and "
              "width. Integer types are kept.",
              NULL, CORELANE_ARG_POSITIVE},
    [MAX_SIZE] = {"max_size", CORELANE_ARG_INTEGER, "null",
                  "With one size, a limit on the longer side. By itself, that side's length.", NULL,
                  CORELANE_ARG_POSITIVE},
    [MODE] = {"mode", CORELANE_ARG_CHOICE, "null",
              "How values are sampled, as in zoom. Default: area with spatial_size, and linear "
              "with size. Labels use nearest-exact.",
              MODE_CHOICES, CORELANE_ARG_PER_KEY},
    [INTERPOLATION] = {"interpolation", CORELANE_ARG_CHOICE, "null", "torchvision's name for mode.",
                       INTERPOLATION_CHOICES, CORELANE_ARG_PER_KEY},
    [ALIGN_CORNERS] = ALIGN_CORNERS_PARAM,
    [ANTIALIAS] = {"antialias", CORELANE_ARG_BOOL, "null",
                   "Widen a linear or bicubic filter by the shrink factor. Default: on with size, "
                   "off with spatial_size."},
    [ANTI_ALIASING] = {"anti_aliasing", CORELANE_ARG_BOOL, "false",
                       "MONAI's filter, which is not antialias: a Gaussian blur along the axes "
                       "that shrink. Labels are not blurred.",
                       NULL, CORELANE_ARG_PER_KEY},
    [ANTI_ALIASING_SIGMA] = {"anti_aliasing_sigma", CORELANE_ARG_NUMBERS, "null",
                             "The deviation of that blur. Default: (shrink factor - 1) / 2.", NULL,
                             CORELANE_ARG_RANGE, 0, SIGMA_MAX},
    [DTYPE] = DTYPE_PARAM,
    [BLEND_LABELS] = BLEND_LABELS_PARAM,
    [NOMINAL_AFFINE] = NOMINAL_AFFINE_PARAM,
    [BACKEND] = PHOTO_BACKEND_PARAM,
    [DRAFT] = DRAFT_PARAM,
    {NULL},
};

static bool is_photo(const corelane_arg *const *args) {
    return args[SIZE]->is_set || (args[MAX_SIZE]->is_set && !args[SPATIAL_SIZE]->is_set);
}

static corelane_status check(corelane_step *step, corelane_error *err) {
    const corelane_arg *const *args = step->args;
    if (args[SPATIAL_SIZE]->is_set == is_photo(args))
        return fail(err, CORELANE_INVALID,
                    "give exactly one of spatial_size (as in MONAI) and size (as in torchvision)");
    if (!is_photo(args) && (args[BACKEND]->is_given || args[DRAFT]->flag))
        return fail(err, CORELANE_INVALID, "backend and draft go with size, not with spatial_size");
    if (is_photo(args) && args[BLEND_LABELS]->flag)
        return fail(err, CORELANE_INVALID, "blend_labels goes with spatial_size, not with size");
    if (args[MODE]->is_set && args[INTERPOLATION]->is_set)
        return fail(err, CORELANE_INVALID, "give mode or interpolation, not both");
    if (args[SIZE_MODE]->integer == SIZE_LONGEST &&
        (is_photo(args) || args[SPATIAL_SIZE]->count != 1))
        return fail(err, CORELANE_INVALID, "size_mode longest needs one number in spatial_size");
    if (args[SIZE]->is_set && args[SIZE]->count != 1 && args[SIZE]->count != 2)
        return fail(err, CORELANE_INVALID, "size has %zu values, not 1 or 2", args[SIZE]->count);
    bool is_limited =
        args[SIZE]->count == 1 && (double)args[MAX_SIZE]->integer > args[SIZE]->number;
    if (args[MAX_SIZE]->is_set && (args[SIZE]->is_set ? !is_limited : args[SPATIAL_SIZE]->is_set))
        return fail(err, CORELANE_INVALID, "max_size needs one number in size, and a smaller one");
    return CORELANE_OK;
}

static corelane_status picture_lengths(corelane_step *step, int64_t *lengths, corelane_error *err) {
    const corelane_arg *size = step->args[SIZE], *limit = step->args[MAX_SIZE];
    const int64_t *shape = step->inputs[0]->shape + 1;
    double sides[2] = {size->number, size->is_set ? size->numbers[size->count - 1] : 0};
    int longer = shape[1] > shape[0], shorter = !longer;
    if (!size->is_set) {
        sides[longer] = (double)limit->integer;
        sides[shorter] = floor(sides[longer] * (double)shape[shorter] / (double)shape[longer]);
    } else if (size->count == 1) {
        sides[longer] = floor(size->number * (double)shape[longer] / (double)shape[shorter]);
        if (limit->is_set && sides[longer] > (double)limit->integer) {
            sides[shorter] = floor((double)limit->integer * size->number / sides[longer]);
            sides[longer] = (double)limit->integer;
        }
    }
    TRY(sampling_length(sides[0], 0, &lengths[0], err));
    return sampling_length(sides[1], 1, &lengths[1], err);
}

static corelane_status volume_lengths(corelane_step *step, int64_t *lengths, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    if (step->args[SIZE_MODE]->integer == SIZE_ALL)
        return sampling_shape(step, step->args[SPATIAL_SIZE], lengths, err);
    int64_t longest = 1;
    for (int axis = 1; axis < in->ndim; axis++)
        longest = max_i64(longest, in->shape[axis]);
    double scale = step->args[SPATIAL_SIZE]->number / (double)longest;
    for (int i = 0; i < in->ndim - 1; i++)
        TRY(sampling_length(rint((double)in->shape[i + 1] * scale), i, &lengths[i], err));
    return CORELANE_OK;
}

static corelane_status add_blur(corelane_step *step, struct stretch *stretch, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    const corelane_arg *sigma = step->args[ANTI_ALIASING_SIGMA];
    if (sigma->is_set)
        TRY(arg_per_axis(sigma, "anti_aliasing_sigma", in->ndim - 1, stretch->sigmas, err));
    for (int i = 0; i < in->ndim - 1; i++) {
        float factor = (float)in->shape[i + 1] / (float)stretch->lengths[i];
        if (factor <= 1 || !sigma->is_set)
            stretch->sigmas[i] = fmax((factor - 1) / 2, 0);
    }
    return CORELANE_OK;
}

static corelane_status plan_resize(corelane_step *step, corelane_error *err) {
    const corelane_arg *const *args = step->args;
    const corelane_arg *mode = args[args[INTERPOLATION]->is_set ? INTERPOLATION : MODE];
    TRY(spatial_check_input(step->inputs[0], err));
    struct stretch stretch = {
        .align_corners = args[ALIGN_CORNERS]->is_set && args[ALIGN_CORNERS]->flag,
        .has_nominal_affine = args[NOMINAL_AFFINE]->flag,
        .antialias = args[ANTIALIAS]->is_set ? args[ANTIALIAS]->flag : is_photo(args)};
    if (is_photo(args)) {
        TRY(stretch_like_photo(step, mode, stretch.antialias, &stretch, err));
        TRY(picture_lengths(step, stretch.lengths, err));
    } else {
        TRY(sampling_filter(step, mode, args[BLEND_LABELS]->flag, CORELANE_FILTER_AREA,
                            CORELANE_FILTER_NEAREST_EXACT, &stretch.filter, err));
        TRY(volume_lengths(step, stretch.lengths, err));
    }
    bool is_blurred = args[ANTI_ALIASING]->flag && !sampling_gives_label(step, stretch.filter);
    if (!is_photo(args) || args[DTYPE]->is_set)
        stretch.dtype =
            sampling_dtype(step, args[DTYPE], is_blurred ? CORELANE_FILTER_LINEAR : stretch.filter);
    if (is_blurred)
        TRY(add_blur(step, &stretch, err));
    return stretch_plan_photo(step, &stretch, args[BACKEND], args[DRAFT], err);
}

/* Each further length in spatial_size first gets an axis of one element. */
static corelane_status plan(corelane_step *step, corelane_error *err) {
    const corelane_arg *lengths = step->args[SPATIAL_SIZE];
    int ndim = step->inputs[0]->ndim;
    if (step->round > 0 && is_photo(step->args))
        return stretch_plan(step, step->state, err);
    if (!lengths->is_set || ndim < 2 || ndim > min_i64((int64_t)lengths->count, SPATIAL_MAX_AXES))
        return plan_resize(step, err);
    corelane_map map;
    corelane_map_init(&map, sizeof map, step);
    corelane_map_add_axis(&map, ndim);
    step->continues = true;
    return corelane_step_map(step, &map, err);
}

const corelane_operation op_resize = {
    .size = sizeof(corelane_operation),
    .name = "resize",
    .help = "Resamples to a given size. spatial_size selects MONAI's meaning and defaults, and "
            "size selects torchvision's.",
    .kind = CORELANE_OP_SPATIAL,
    .params = params,
    .state_bytes = sizeof(struct stretch),
    .check = check,
    .plan = plan,
};
