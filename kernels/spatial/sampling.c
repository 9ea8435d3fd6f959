#include "kernels/spatial/sampling.h"

#include <string.h>

static corelane_filter filter_named(const char *name) {
    static const struct {
        const char *name;
        corelane_filter filter;
    } filters[] = {
        {"linear", CORELANE_FILTER_LINEAR},    {"bilinear", CORELANE_FILTER_LINEAR},
        {"trilinear", CORELANE_FILTER_LINEAR}, {"area", CORELANE_FILTER_AREA},
        {"nearest", CORELANE_FILTER_NEAREST},  {"nearest-exact", CORELANE_FILTER_NEAREST_EXACT},
        {"bicubic", CORELANE_FILTER_CUBIC},    {"vote", CORELANE_FILTER_VOTE},
        {"spline2", CORELANE_FILTER_SPLINE2},  {"spline3", CORELANE_FILTER_SPLINE3},
        {"spline4", CORELANE_FILTER_SPLINE4},  {"spline5", CORELANE_FILTER_SPLINE5},
        {"box", CORELANE_FILTER_BOX},          {"hamming", CORELANE_FILTER_HAMMING},
        {"lanczos", CORELANE_FILTER_LANCZOS},
    };
    size_t i = 0;
    while (i < COUNT_OF(filters) && strcmp(name, filters[i].name) != 0)
        i++;
    CHECK(i < COUNT_OF(filters));
    return filters[i].filter;
}

corelane_status sampling_filter(corelane_step *step, const corelane_arg *mode, bool blends_labels,
                                corelane_filter fallback, corelane_filter for_label,
                                corelane_filter *filter, corelane_error *err) {
    *filter = mode->is_set ? filter_named(mode->text) : fallback;
    const corelane_view *in = step->inputs[0];
    if (!in->is_label ||
        (blends_labels && filter_blends(*filter) && (mode->is_aimed || dtype_is_float(in->dtype))))
        return CORELANE_OK;
    if (!mode->is_given || !mode->is_aimed || !mode->is_set)
        *filter = for_label;
    else if (filter_blends(*filter))
        return fail(err, CORELANE_INVALID,
                    "mode '%s' would blend the categories of a label; use a nearest mode",
                    mode->text);
    return CORELANE_OK;
}

corelane_dtype sampling_dtype(corelane_step *step, const corelane_arg *dtype,
                              corelane_filter filter) {
    const corelane_view *in = step->inputs[0];
    bool is_label = sampling_gives_label(step, filter);
    if (dtype->is_set && (!is_label || dtype->is_aimed))
        return (corelane_dtype)dtype->integer;
    bool is_kept = is_label || (!filter_blends(filter) && !dtype_is_float(in->dtype));
    return is_kept ? in->dtype : CORELANE_FLOAT32;
}

corelane_status sampling_length(double length, int axis, int64_t *out, corelane_error *err) {
    if (!(length >= 1 && length <= (double)AXIS_MAX_LENGTH))
        return fail(err, CORELANE_INVALID,
                    "spatial axis %d would have length %.15g, which is not from 1 to %" PRId64,
                    axis, length, AXIS_MAX_LENGTH);
    *out = (int64_t)length;
    return CORELANE_OK;
}

corelane_status sampling_shape(corelane_step *step, const corelane_arg *spatial_size,
                               int64_t *shape, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    double asked[SPATIAL_MAX_AXES] = {0};
    if (spatial_size->is_set)
        TRY(arg_per_axis(spatial_size, "spatial_size", in->ndim - 1, asked, err));
    for (int i = 0; i < in->ndim - 1; i++)
        TRY(sampling_length(asked[i] > 0 ? asked[i] : (double)in->shape[i + 1], i, &shape[i], err));
    return CORELANE_OK;
}
