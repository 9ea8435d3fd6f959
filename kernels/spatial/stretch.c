#include "kernels/spatial/stretch.h"

#include <math.h>

#include "kernels/layout/axes.h"
#include "kernels/pointwise/stage.h"

static corelane_status check_filter(const struct stretch *stretch, bool is_label,
                                    corelane_error *err) {
    if (stretch->align_corners && stretch->antialias)
        return fail(err, CORELANE_INVALID, "align_corners and antialias do not go together");
    bool is_smooth = stretch->filter == FILTER_LINEAR || stretch->filter == FILTER_CUBIC;
    if ((stretch->align_corners || stretch->antialias) && !is_smooth && !is_label)
        return fail(err, CORELANE_INVALID, "%s needs a linear or bicubic mode",
                    stretch->antialias ? "antialias" : "align_corners");
    return CORELANE_OK;
}

/* Output j along `axis` now lies at input position start + offset + (j + shift) * step. */
static void follow_affine(corelane_view *out, int axis, const struct axis_map *map,
                          bool aligns_corners, int64_t start) {
    double n = (double)map->in_length, m = (double)map->scaled_length;
    double step = aligns_corners && m > 1 && n > 1 ? (n - 1) / (m - 1) : n / m;
    double offset = aligns_corners && n > 1 ? 0 : (step - 1) / 2;
    for (int row = 0; row < 3; row++) {
        out->affine[row][3] +=
            out->affine[row][axis] * ((double)start + offset + (double)map->shift * step);
        out->affine[row][axis] *= step;
    }
}

corelane_status stretch_plan(corelane_call *call, const struct stretch *stretch,
                             corelane_error *err) {
    const corelane_view *in = call->inputs[0];
    const struct box *window = stretch->window;
    TRY(check_filter(stretch, in->is_label, err));
    struct resampling resampling;
    resampling_init(&resampling, in, stretch->dtype);
    for (int i = 0; i < in->ndim - 1; i++) {
        int64_t n = window ? window->end[i + 1] - window->begin[i + 1] : in->shape[i + 1];
        int64_t m = stretch->lengths[i], centring = m > n ? m / 2 - n / 2 : -((n - m) / 2);
        resampling.maps[i] = (struct axis_map){
            .in_length = n,
            .out_length = stretch->keeps_size ? n : m,
            .filter = stretch->filter,
            .edge = stretch->edge,
            .scaled_length = m,
            .shift = stretch->keeps_size ? centring : 0,
            .align_corners = stretch->align_corners,
            .antialias = stretch->antialias,
            .sigma = stretch->sigmas[i],
        };
    }
    TRY(resample_plan(call, &resampling, window, err));
    call->outputs[0]->is_label = sampling_gives_label(call, stretch->filter);
    bool aligns_corners = stretch->align_corners && !stretch->has_nominal_affine;
    for (int i = 0; in->has_affine && i < in->ndim - 1; i++)
        follow_affine(call->outputs[0], i, &resampling.maps[i], aligns_corners,
                      window ? window->begin[i + 1] : 0);
    return CORELANE_OK;
}

corelane_status stretch_plan_zoom(corelane_call *call, const double *factors, corelane_error *err) {
    const corelane_arg *const *args = call->args;
    const corelane_view *in = call->inputs[0];
    struct stretch stretch = {.align_corners = args[ZOOM_ALIGN]->is_set && args[ZOOM_ALIGN]->flag,
                              .antialias = args[ZOOM_ANTIALIAS]->flag,
                              .has_nominal_affine = args[ZOOM_NOMINAL_AFFINE]->flag,
                              .keeps_size = args[ZOOM_KEEP]->flag,
                              .edge = sampling_edge(args[ZOOM_PADDING])};
    TRY(sampling_filter(call, args[ZOOM_MODE], args[ZOOM_BLEND_LABELS]->flag, FILTER_AREA,
                        FILTER_NEAREST_EXACT, &stretch.filter, err));
    stretch.dtype = sampling_dtype(call, args[ZOOM_DTYPE], stretch.filter);
    if (!factors) {
        TRY(check_filter(&stretch, in->is_label, err));
        TRY(stage_add_cast(call, stretch.dtype, err));
        call->outputs[0]->is_label = sampling_gives_label(call, stretch.filter);
        return CORELANE_OK;
    }
    for (int i = 0; i < in->ndim - 1; i++)
        TRY(sampling_length(floor((double)in->shape[i + 1] * factors[i]), i, &stretch.lengths[i],
                            err));
    return stretch_plan(call, &stretch, err);
}

corelane_status stretch_like_photo(corelane_call *call, const corelane_arg *interpolation,
                                   bool antialias, struct stretch *stretch, corelane_error *err) {
    const corelane_view *in = call->inputs[0];
    if (in->ndim != 3)
        return fail(err, CORELANE_INVALID,
                    "size is for pictures, which have shape (C, H, W), but the input has shape %s",
                    shape_text(in->ndim, in->shape).text);
    axes_warn_of_channels_last(call);
    TRY(sampling_filter(call, interpolation, false, FILTER_LINEAR, FILTER_NEAREST_EXACT,
                        &stretch->filter, err));
    stretch->antialias =
        antialias && (stretch->filter == FILTER_LINEAR || stretch->filter == FILTER_CUBIC);
    stretch->dtype = in->is_label || !dtype_is_float(in->dtype) ? in->dtype : CORELANE_FLOAT32;
    return CORELANE_OK;
}
