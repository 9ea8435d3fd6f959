/* The changes that torchvision's transforms make to a picture, which has the shape (C, H, W). An
 * operation draws a list of them, and `edits_plan` gives each in one round or a few. */
#pragma once

#include "kernels/layout/axes.h"
#include "kernels/picture/border.h"
#include "kernels/picture/rows.h"

/* Each takes up to three of a step's rounds. */
#define MAX_EDITS 20

enum edit_kind {
    EDIT_NONE,
    EDIT_TILT,
    EDIT_BRIGHTNESS, /* the amount of this and the next three is a factor */
    EDIT_CONTRAST,
    EDIT_SATURATION,
    EDIT_SHARPNESS,
    EDIT_HUE,       /* a share of the circle */
    EDIT_GRAY,      /* the number of channels */
    EDIT_POSTERIZE, /* the bits to keep */
    EDIT_SOLARIZE,  /* the threshold */
    EDIT_AUTOCONTRAST,
    EDIT_EQUALIZE,
};

/* The arguments of torchvision's `affine`. Pairs are (x, y), and angles are clockwise degrees. */
struct tilt {
    double angle, translate[2], scale, shear[2];
    const double *center; /* from the top left corner; NULL for the middle */
    bool expands;         /* the output is as large as the result */
};

struct edit {
    enum edit_kind kind;
    double amount;
    struct tilt tilt;
};

/* The step's parameters. Only a tilt needs the last two. */
struct edit_style {
    const corelane_arg *backend, *interpolation, *fill;
};

// clang-format off
#define EDIT_BACKEND_PARAM BACKEND_PARAM("v2", "")
#define FILL_PARAM                                                                                 \
    {"fill", CORELANE_ARG_NUMBERS, "null",                                                         \
     "What lies outside the picture: one value, or one for each channel. Default, and for a "    \
     "label: 0."}
#define TILT_INTERPOLATION_PARAM                                                                   \
    {"interpolation", CORELANE_ARG_CHOICE, "\"nearest\"",                                          \
     "How values are sampled. bicubic is Pillow's, and labels use nearest.", \
     "nearest|bilinear|bicubic", CORELANE_ARG_PER_KEY}
#define CENTER_PARAM                                                                               \
    {"center", CORELANE_ARG_NUMBERS, "null",                                                       \
     "[x, y] to turn about, from the top left corner. Default: the middle."}
#define CHANCE_PARAM(fallback, flags)                                                              \
    {"p", CORELANE_ARG_NUMBER, fallback, "The probability of applying the step.", NULL,            \
     (flags) | PROBABILITY_RANGE}
// clang-format on

#define MAX_COLOURS 3

/* What a survey of a picture finds. */
struct picture_measures {
    double gray_sum;
    float low[MAX_COLOURS], high[MAX_COLOURS];
    int64_t counts[MAX_COLOURS][LEVELS];
};

/* The state of an operation that makes edits. */
struct edit_state {
    int next, phase;      /* the edit in hand, and how many results it has given */
    corelane_dtype dtype; /* before it */
    struct pixel_placement placement;
    enum border_rule rule;
    bool is_measured;
    struct picture_measures measures;
};

/* One round of one edit. */
struct editing {
    corelane_step *step;
    struct edit_state *state;
    const struct edit *edit;
    struct edit_style style;
    struct tone tone;
    bool goes_on; /* set by the edit: it has a further phase */
};

/* Fails unless input 0 has the shape of a picture. */
corelane_status picture_check_input(corelane_step *step, corelane_error *err);

/* A whole plan, which must be given the same edits in every round. A label is only tilted. */
corelane_status edits_plan(corelane_step *step, const struct edit *edits, int count,
                           struct edit_style style, corelane_error *err);

/* The same for one edit that is made with the probability `p`. */
corelane_status edit_plan_by_chance(corelane_step *step, const corelane_arg *p, enum edit_kind kind,
                                    double amount, const corelane_arg *backend,
                                    corelane_error *err);

/* Fails unless the parameter is unset or a range: two numbers, the smaller first. */
corelane_status picture_check_range(const corelane_arg *arg, const char *name, corelane_error *err);

/* Draws an angle from [low, high], or for one number from [-number, number]. */
double picture_draw_angle(corelane_step *step, const double *numbers, size_t count);
