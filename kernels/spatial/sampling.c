#include "kernels/spatial/sampling.h"

#include <string.h>

static enum filter filter_named(const char *name) {
    if (strstr(name, "linear"))
        return FILTER_LINEAR;
    if (strncmp(name, "nearest", 7) == 0)
        return name[7] ? FILTER_NEAREST_EXACT : FILTER_NEAREST;
    return strcmp(name, "area") == 0 ? FILTER_AREA : FILTER_CUBIC;
}

corelane_status sampling_filter(corelane_call *call, const corelane_arg *mode, bool blends_labels,
                                enum filter fallback, enum filter for_label, enum filter *filter,
                                corelane_error *err) {
    *filter = mode->is_set ? filter_named(mode->text) : fallback;
    const corelane_view *in = call->inputs[0];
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

corelane_dtype sampling_dtype(corelane_call *call, const corelane_arg *dtype, enum filter filter) {
    const corelane_view *in = call->inputs[0];
    bool is_label = sampling_gives_label(call, filter);
    if (dtype->is_set && (!is_label || dtype->is_aimed))
        return (corelane_dtype)dtype->integer;
    bool is_kept = is_label || (!filter_blends(filter) && !dtype_is_float(in->dtype));
    return is_kept ? in->dtype : CORELANE_FLOAT32;
}

enum edge sampling_edge(const corelane_arg *padding_mode) {
    static const struct {
        const char *name;
        enum edge edge;
    } edges[] = {
        {"zeros", EDGE_ZEROS},         {"constant", EDGE_ZEROS},  {"reflection", EDGE_SYMMETRIC},
        {"symmetric", EDGE_SYMMETRIC}, {"reflect", EDGE_REFLECT}, {"wrap", EDGE_WRAP},
        {"circular", EDGE_WRAP},
    };
    for (size_t i = 0; i < COUNT_OF(edges); i++)
        if (strcmp(padding_mode->text, edges[i].name) == 0)
            return edges[i].edge;
    return EDGE_REPEAT;
}

corelane_status sampling_length(double length, int axis, int64_t *out, corelane_error *err) {
    if (!(length >= 1 && length <= (double)AXIS_MAX_LENGTH))
        return fail(err, CORELANE_INVALID,
                    "spatial axis %d would have length %.15g, which is not from 1 to %" PRId64,
                    axis, length, AXIS_MAX_LENGTH);
    *out = (int64_t)length;
    return CORELANE_OK;
}

corelane_status sampling_shape(corelane_call *call, const corelane_arg *spatial_size,
                               int64_t *shape, corelane_error *err) {
    const corelane_view *in = call->inputs[0];
    double asked[SPATIAL_MAX_AXES] = {0};
    if (spatial_size->is_set)
        TRY(arg_per_axis(spatial_size, "spatial_size", in->ndim - 1, asked, err));
    for (int i = 0; i < in->ndim - 1; i++)
        TRY(sampling_length(asked[i] > 0 ? asked[i] : (double)in->shape[i + 1], i, &shape[i], err));
    return CORELANE_OK;
}
