#include "kernels/spatial/way_back.h"

#include <string.h>

#include "kernels/spatial/sampling.h"

corelane_status way_back_find(corelane_step *step, const corelane_view *image, const char *name,
                              struct matrix *positions, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    const corelane_value *way = corelane_step_value(step, image);
    if (way->lost_at)
        return fail(err, CORELANE_INVALID,
                    "there is no way back across %s, which changed the grid of '%s' without a map",
                    excerpt(way->lost_at).text, excerpt(name).text);
    if (!way->has_record)
        return fail(err, CORELANE_INVALID,
                    "'%s' has no record of the steps that made it; give the result of their job "
                    "itself, or its way back, and not a copy or a file",
                    excerpt(name).text);
    TRY(spatial_check_input(in, err));
    if (step->inputs_are_estimates ? in->ndim != image->ndim : !view_same_spatial_shape(in, image))
        return fail(err, CORELANE_INVALID,
                    "the input has shape %s, but must lie on the grid of '%s', which has shape %s",
                    shape_text(in->ndim, in->shape).text, excerpt(name).text,
                    shape_text(image->ndim, image->shape).text);
    if (way->original->ndim != in->ndim)
        return fail(err, CORELANE_INVALID,
                    "there is no way back from %d axes to the %d that '%s' had at first", in->ndim,
                    way->original->ndim, excerpt(name).text);
    struct matrix to_original;
    memcpy(to_original.at, way->to_original, sizeof to_original.at);
    if (!matrix_invert(to_original, positions))
        return fail(err, CORELANE_INVALID, "the maps that made '%s' have no inverse",
                    excerpt(name).text);
    return CORELANE_OK;
}
