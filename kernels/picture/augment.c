#include "kernels/picture/augment.h"

#include <math.h>
#include <string.h>

enum change {
    IDENTITY,
    SHEAR_X,
    SHEAR_Y,
    TRANSLATE_X,
    TRANSLATE_Y,
    ROTATE,
    BRIGHTNESS,
    COLOR,
    CONTRAST,
    SHARPNESS,
    POSTERIZE,
    SOLARIZE,
    AUTO_CONTRAST,
    EQUALIZE,
    INVERT,
    CHANGE_COUNT
};

static const struct {
    const char *name;
    enum edit_kind kind;
} changes[CHANGE_COUNT] = {
    {"Identity", EDIT_NONE},
    {"ShearX", EDIT_TILT},
    {"ShearY", EDIT_TILT},
    {"TranslateX", EDIT_TILT},
    {"TranslateY", EDIT_TILT},
    {"Rotate", EDIT_TILT},
    {"Brightness", EDIT_BRIGHTNESS},
    {"Color", EDIT_SATURATION},
    {"Contrast", EDIT_CONTRAST},
    {"Sharpness", EDIT_SHARPNESS},
    {"Posterize", EDIT_POSTERIZE},
    {"Solarize", EDIT_SOLARIZE},
    {"AutoContrast", EDIT_AUTOCONTRAST},
    {"Equalize", EDIT_EQUALIZE},
    {"Invert", EDIT_SOLARIZE},
};

/* CHANGE_COUNT if there is none. */
static enum change change_named(const char *name) {
    enum change change = IDENTITY;
    while (change < CHANGE_COUNT && strcmp(name, changes[change].name) != 0)
        change++;
    return change;
}

corelane_status augment_check(corelane_step *step, corelane_error *err) {
    const corelane_arg *ops = step->args[AUGMENT_OPS];
    if (ops->is_set && ops->count == 0)
        return fail(err, CORELANE_INVALID, "ops is empty");
    for (size_t i = 0; ops->is_set && i < ops->count; i++)
        if (change_named(ops->items[i]->text) == CHANGE_COUNT)
            return fail(err, CORELANE_INVALID,
                        "ops has '%s', which is none of torchvision's, such as ShearX",
                        excerpt(ops->items[i]->text).text);
    return CORELANE_OK;
}

/* An element of torch.linspace in float32, which counts from the nearer end. */
static double magnitude_of(double first, double last, int64_t bin, int64_t bins) {
    float step = ((float)last - (float)first) / (float)(bins - 1);
    return bin < bins / 2 ? fmaf(step, (float)bin, (float)first)
                          : fmaf(-step, (float)(bins - 1 - bin), (float)last);
}

static double threshold_of(const corelane_step *step, int64_t bin, int64_t bins) {
    double white = step->inputs[0]->dtype == CORELANE_UINT8 ? 255 : 1;
    return step->args[AUGMENT_BYTE_THRESHOLDS]->flag ? magnitude_of(white, 0, bin, bins)
                                                     : white * magnitude_of(1, 0, bin, bins);
}

struct edit augment_draw(corelane_step *step, const struct augment_limits *limits, int64_t bin) {
    static const double corner[2];
    const corelane_arg *ops = step->args[AUGMENT_OPS];
    int64_t place = corelane_step_below(step, ops->is_set ? (int64_t)ops->count : INVERT);
    enum change change = ops->is_set ? change_named(ops->items[place]->text) : (enum change)place;
    int64_t bins = step->args[AUGMENT_BINS]->integer;
    double sign = corelane_step_below(step, 2) ? -1 : 1;
    struct edit edit = {
        changes[change].kind, 1 + sign * magnitude_of(0, limits->factor, bin, bins), {.scale = 1}};
    if (change == SHEAR_X || change == SHEAR_Y) {
        edit.tilt.shear[change - SHEAR_X] =
            atan(sign * magnitude_of(0, limits->shear, bin, bins)) * (180 / M_PI);
        edit.tilt.center = corner;
    } else if (change == TRANSLATE_X || change == TRANSLATE_Y) {
        size_t axis = change - TRANSLATE_X;
        edit.tilt.translate[axis] = sign * trunc(magnitude_of(0, limits->shift[axis], bin, bins));
    } else if (change == ROTATE) {
        edit.tilt.angle = -sign * magnitude_of(0, limits->degrees, bin, bins);
    } else if (change == POSTERIZE) {
        edit.amount = rintf(8 - (float)bin / (float)((double)(bins - 1) / limits->lost_bits));
    } else if (change == SOLARIZE || change == INVERT) {
        edit.amount = change == INVERT ? -INFINITY : threshold_of(step, bin, bins);
    }
    return edit;
}

corelane_status augment_plan(corelane_step *step, const struct edit *edits, int count,
                             corelane_error *err) {
    const corelane_arg *const *args = step->args;
    struct edit_style style = {args[AUGMENT_BACKEND], args[AUGMENT_INTERPOLATION],
                               args[AUGMENT_FILL]};
    return edits_plan(step, edits, count, style, err);
}
