#include "kernels/spatial/stretch.h"

#include <math.h>

#include "kernels/layout/axes.h"
#include "kernels/pointwise/stage.h"

static corelane_status check_filter(const struct stretch *stretch, bool is_label,
                                    corelane_error *err) {
    if (stretch->align_corners && stretch->antialias)
        return fail(err, CORELANE_INVALID, "align_corners and antialias do not go together");
    bool is_smooth =
        stretch->filter == CORELANE_FILTER_LINEAR || stretch->filter == CORELANE_FILTER_CUBIC;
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
