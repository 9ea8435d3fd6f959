/* Stretching each axis to a new length, as PyTorch's interpolate does: the work of zoom, resize and
 * their random forms. */
#pragma once

#include "kernels/picture/backend.h"
#include "kernels/spatial/sampling.h"

#define MODE_CHOICES "nearest|nearest-exact|linear|bilinear|trilinear|bicubic|area"
#define INTERPOLATION_CHOICES "nearest|nearest-exact|bilinear|bicubic|box|hamming|lanczos"

#define ALIGN_CORNERS_PARAM                                                                        \
    {                                                                                              \
        "align_corners", CORELANE_ARG_BOOL, "null",                                                \
            "Line up the centres of the corner elements, not their outer edges. For linear and "   \
            "bicubic "                                                                             \
            "modes. Unlike MONAI's, the affine follows, and so do labels.",                        \
            NULL, CORELANE_ARG_PER_KEY                                                             \
    }

#define NOMINAL_AFFINE_PARAM                                                                       \
    {                                                                                              \
        "nominal_affine", CORELANE_ARG_BOOL, "false",                                              \
            "Give the affine that holds without align_corners, as MONAI does. Keys that differ "   \
            "in align_corners then stay on one grid."                                              \
    }

/* The parameters that zoom and rand_zoom both begin with. */
enum {
    ZOOM_MODE,
    ZOOM_PADDING,
    ZOOM_ALIGN,
    ZOOM_DTYPE,
    ZOOM_KEEP,
    ZOOM_ANTIALIAS,
    ZOOM_BLEND_LABELS,
    ZOOM_NOMINAL_AFFINE,
    ZOOM_SHARED
};
#define ZOOM_SHARED_PARAMS                                                                         \
    {"mode",                                                                                       \
     CORELANE_ARG_CHOICE,                                                                          \
     "\"area\"",                                                                                   \
     "How values are sampled. The three linear modes are the same, and bicubic works on any "      \
     "number of "                                                                                  \
     "axes. Labels use nearest-exact.",                                                            \
     MODE_CHOICES,                                                                                 \
     CORELANE_ARG_PER_KEY},                                                                        \
        {"padding_mode",                                                                           \
         CORELANE_ARG_CHOICE,                                                                      \
         "\"edge\"",                                                                               \
         "What keep_size pads a shrunken result with. constant pads with 0.",                      \
         "edge|replicate|constant|reflect|symmetric|wrap|circular|mean|median|minimum|maximum",    \
         CORELANE_ARG_PER_KEY},                                                                    \
        ALIGN_CORNERS_PARAM, DTYPE_PARAM,                                                          \
        {"keep_size", CORELANE_ARG_BOOL, "true",                                                   \
         "Crop or pad the result about its centre, back to the input's size."},                    \
        {"antialias", CORELANE_ARG_BOOL, "false",                                                  \
         "Widen a linear or bicubic filter by the shrink factor, as PyTorch and Pillow do."},      \
        BLEND_LABELS_PARAM, NOMINAL_AFFINE_PARAM

// clang-format off
#define PHOTO_BACKEND_PARAM                                                                        \
    BACKEND_PARAM("v1", " v2 and pillow round a picture of uint8 between the two passes, and "     \
                        "pillow always widens its filter.")
#define DRAFT_PARAM                                                                                \
    {"draft", CORELANE_ARG_BOOL, "false",                                                          \
     "First shrink by 2, 4 or 8, as far as the output's size allows. A JPEG is then decoded at "   \
     "that size, which is faster but changes values. The edges move by less than one output pixel."}
// clang-format on

struct stretch {
    int64_t lengths[SPATIAL_MAX_AXES];
    corelane_filter filter;
    corelane_dtype dtype;
    bool align_corners, antialias;
    bool has_nominal_affine; /* which ignores align_corners */
    bool keeps_size;         /* crops or pads by `edge` back to the input's lengths */
    corelane_edge edge;
    double sigmas[SPATIAL_MAX_AXES]; /* of a blur that comes first */
    corelane_rounding rounding;
    bool is_draft;
    const corelane_box *window; /* the part of the input to stretch; NULL for all */
};

/* A whole plan. The input has passed spatial_check_input. */
corelane_status stretch_plan(corelane_step *step, const struct stretch *stretch,
                             corelane_error *err);

/* The same for a step with ZOOM_SHARED_PARAMS and a factor for each spatial axis. Without factors
 * it only converts the type. */
corelane_status stretch_plan_zoom(corelane_step *step, const double *factors, corelane_error *err);

/* Sets the filter and type as torchvision does, which keeps integer types. */
corelane_status stretch_like_photo(corelane_step *step, const corelane_arg *interpolation,
                                   bool antialias, struct stretch *stretch, corelane_error *err);

/* A whole plan, after stretch_like_photo, with PHOTO_BACKEND_PARAM and DRAFT_PARAM. A draft takes a
 * round of its own, so the step's state is a `struct stretch`, and any later round only calls
 * stretch_plan with that. */
corelane_status stretch_plan_photo(corelane_step *step, struct stretch *stretch,
                                   const corelane_arg *backend, const corelane_arg *draft,
                                   corelane_error *err);
