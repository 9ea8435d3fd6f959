#include "kernels/spatial/stretch.h"

#include <math.h>

#include "kernels/layout/axes.h"
#include "kernels/pointwise/stage.h"

#define MAX_DRAFT_FACTOR 8

static corelane_status check_filter(const struct stretch *stretch, bool is_label,
                                    corelane_error *err) {
    if (stretch->align_corners && stretch->antialias)
        return fail(err, CORELANE_INVALID, "align_corners and antialias do not go together");
    bool is_smooth = stretch->filter == CORELANE_FILTER_LINEAR ||
                     stretch->filter == CORELANE_FILTER_CUBIC || filter_is_pillows(stretch->filter);
    if (filter_is_pillows(stretch->filter) && stretch->rounding != CORELANE_ROUNDING_PILLOW)
        return fail(err, CORELANE_INVALID,
                    "box, hamming and lanczos need a picture of uint8, and backend: pillow");
    if ((stretch->align_corners || stretch->antialias) && !is_smooth && !is_label)
        return fail(err, CORELANE_INVALID, "%s needs a linear or bicubic mode",
                    stretch->antialias ? "antialias" : "align_corners");
    return CORELANE_OK;
}

corelane_status stretch_plan(corelane_step *step, const struct stretch *stretch,
                             corelane_error *err) {
    TRY(check_filter(stretch, step->inputs[0]->is_label, err));
    corelane_map map;
    corelane_map_init(&map, sizeof map, step);
    map.dtype = stretch->dtype;
    map.filter = stretch->filter;
    map.edge = stretch->edge;
    map.antialias = stretch->antialias;
    map.rounding = stretch->rounding;
    map.is_draft = stretch->is_draft;
    map.window = stretch->window ? *stretch->window : map.window;
    map.align_corners = stretch->align_corners && !stretch->has_nominal_affine;
    for (int axis = 1; axis < map.ndim; axis++) {
        int64_t n = box_length(&map.window, axis), m = stretch->lengths[axis - 1];
        int64_t centring = m > n ? m / 2 - n / 2 : -((n - m) / 2);
        corelane_map_stretch(&map, axis, m, stretch->keeps_size ? centring : 0,
                             stretch->keeps_size ? n : m);
        map.sigmas[axis] = stretch->sigmas[axis - 1];
    }
    map.align_corners = stretch->align_corners;
    return corelane_step_map(step, &map, err);
}

corelane_status stretch_plan_zoom(corelane_step *step, const double *factors, corelane_error *err) {
    const corelane_arg *const *args = step->args;
    const corelane_view *in = step->inputs[0];
    struct stretch stretch = {.align_corners = args[ZOOM_ALIGN]->is_set && args[ZOOM_ALIGN]->flag,
                              .antialias = args[ZOOM_ANTIALIAS]->flag,
                              .has_nominal_affine = args[ZOOM_NOMINAL_AFFINE]->flag,
                              .keeps_size = args[ZOOM_KEEP]->flag,
                              .edge = arg_edge(args[ZOOM_PADDING])};
    TRY(sampling_filter(step, args[ZOOM_MODE], args[ZOOM_BLEND_LABELS]->flag, CORELANE_FILTER_AREA,
                        CORELANE_FILTER_NEAREST_EXACT, &stretch.filter, err));
    stretch.dtype = sampling_dtype(step, args[ZOOM_DTYPE], stretch.filter);
    if (!factors) {
        TRY(check_filter(&stretch, in->is_label, err));
        corelane_stage cast = stage_make(STAGE_CAST, in->dtype, stretch.dtype);
        cast.kind = filter_blends(stretch.filter) ? CORELANE_KIND_IMAGE : 0;
        return corelane_step_stage(step, &cast, err);
    }
    for (int i = 0; i < in->ndim - 1; i++)
        TRY(sampling_length(floor((double)in->shape[i + 1] * factors[i]), i, &stretch.lengths[i],
                            err));
    return stretch_plan(step, &stretch, err);
}

corelane_status stretch_like_photo(corelane_step *step, const corelane_arg *interpolation,
                                   bool antialias, struct stretch *stretch, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    if (in->ndim != 3)
        return fail(err, CORELANE_INVALID,
                    "size is for pictures, which have shape (C, H, W), but the input has shape %s",
                    shape_text(in->ndim, in->shape).text);
    axes_warn_of_channels_last(step);
    TRY(sampling_filter(step, interpolation, false, CORELANE_FILTER_LINEAR,
                        CORELANE_FILTER_NEAREST_EXACT, &stretch->filter, err));
    stretch->antialias = antialias && (stretch->filter == CORELANE_FILTER_LINEAR ||
                                       stretch->filter == CORELANE_FILTER_CUBIC);
    stretch->dtype = in->is_label || !dtype_is_float(in->dtype) ? in->dtype : CORELANE_FLOAT32;
    return CORELANE_OK;
}

static corelane_status follow_backend(const corelane_view *in, enum backend backend,
                                      struct stretch *stretch, corelane_error *err) {
    bool blends = filter_blends(stretch->filter);
    if (backend == BACKEND_V1 || stretch->filter == CORELANE_FILTER_AREA)
        return CORELANE_OK;
    if (backend == BACKEND_PILLOW) {
        if (blends)
            TRY(backend_check_pillows_blend(in, err));
        stretch->antialias = blends;
        stretch->filter = blends ? stretch->filter : CORELANE_FILTER_NEAREST_EXACT;
    }
    if (in->dtype == CORELANE_UINT8 && stretch->dtype == CORELANE_UINT8)
        stretch->rounding = backend == BACKEND_PILLOW ? CORELANE_ROUNDING_PILLOW
                            : blends                  ? CORELANE_ROUNDING_TORCH
                                                      : CORELANE_ROUNDING_ONCE;
    return CORELANE_OK;
}

/* Moves the box's edges to the nearest multiples of the greatest factor that leaves the stretch no
 * need to enlarge. Returns that factor. */
static int64_t choose_draft(const corelane_view *in, const int64_t *lengths, corelane_box *box) {
    for (int64_t factor = MAX_DRAFT_FACTOR; factor > 1; factor /= 2) {
        corelane_box moved = *box;
        bool fits = true;
        for (int axis = 1; axis <= 2; axis++) {
            moved.begin[axis] = (box->begin[axis] + factor / 2) / factor * factor;
            moved.end[axis] =
                min_i64(box->end[axis] + factor / 2, in->shape[axis]) / factor * factor;
            fits &= box_length(&moved, axis) >= factor * lengths[axis - 1];
        }
        if (fits) {
            *box = moved;
            return factor;
        }
    }
    return 1;
}

corelane_status stretch_plan_photo(corelane_step *step, struct stretch *stretch,
                                   const corelane_arg *backend, const corelane_arg *draft,
                                   corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    TRY(follow_backend(in, (enum backend)backend->integer, stretch, err));
    corelane_box box = stretch->window ? *stretch->window : box_whole(in);
    int64_t factor = draft->flag ? choose_draft(in, stretch->lengths, &box) : 1;
    if (factor == 1)
        return stretch_plan(step, stretch, err);
    /* What is not blended is only cropped, so that it stays where its picture is. */
    bool blends = filter_blends(stretch->filter);
    struct stretch first = {.filter = blends ? CORELANE_FILTER_AREA : stretch->filter,
                            .dtype = blends && in->dtype != CORELANE_UINT8 ? CORELANE_FLOAT32
                                                                           : in->dtype,
                            .is_draft = blends,
                            .window = &box};
    for (int axis = 1; axis <= 2; axis++) {
        first.lengths[axis - 1] = box_length(&box, axis) / (blends ? factor : 1);
        stretch->sigmas[axis - 1] /= blends ? (double)factor : 1;
    }
    stretch->window = NULL;
    *(struct stretch *)step->state = *stretch;
    step->continues = true;
    return stretch_plan(step, &first, err);
}
