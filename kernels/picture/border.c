#include "kernels/picture/border.h"

#include <math.h>

#include "kernels/picture/bands.h"
#include "kernels/pointwise/stage.h"

/* A blend of equal values may fall this far short of them in float32, which a cast would punish. */
#define BLEND_SLACK 2e-4

struct border {
    struct pixel_placement placement;
    enum border_rule rule;
    float fills[]; /* for each channel */
};

corelane_status border_check_values(corelane_dtype dtype, const corelane_arg *arg, const char *name,
                                    corelane_error *err) {
    for (size_t i = 0; i < arg->count && !dtype_is_float(dtype); i++)
        if (!dtype_holds(dtype, trunc(arg->numbers[i])))
            return fail(err, CORELANE_INVALID, "%s has %g, which a picture of %s cannot hold", name,
                        arg->numbers[i], corelane_dtype_name(dtype));
    return CORELANE_OK;
}

corelane_status border_check_fill(const corelane_step *step, const corelane_arg *fill,
                                  corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    if (fill->is_set && !in->is_label && fill->count != 1 && fill->count != (size_t)in->shape[0])
        return fail(err, CORELANE_INVALID, "fill has %zu values for %" PRId64 " channels",
                    fill->count, in->shape[0]);
    return fill->is_set && !in->is_label ? border_check_values(in->dtype, fill, "fill", err)
                                         : CORELANE_OK;
}

/* How much of a pixel's value comes from the picture. */
static float share_inside(const struct border *border, int64_t y, int64_t x) {
    double share = 1;
    for (int axis = 0; axis < 2; axis++) {
        const double *row = border->placement.matrix[axis];
        double at = row[0] * (double)y + row[1] * (double)x + row[2];
        double n = (double)border->placement.shape[axis];
        if (border->rule != BORDER_TORCH)
            share *= at >= -0.5 && at < n - 0.5;
        else
            share *= at <= -1 || at >= n ? 0 : at < 0 ? at + 1 : at > n - 1 ? n - at : 1;
    }
    return (float)share;
}

/* The columns of row y that lie from `margin` to n - 1 - margin along both of the picture's axes.
 */
static void find_columns(const struct pixel_placement *placement, int64_t y, double margin,
                         const corelane_box *box, int64_t columns[2]) {
    double first = (double)box->begin[2], end = (double)box->end[2];
    for (int axis = 0; axis < 2; axis++) {
        const double *row = placement->matrix[axis];
        double start = row[0] * (double)y + row[2];
        double low = margin - start, high = (double)placement->shape[axis] - 1 - margin - start;
        if (low > high || (row[1] == 0 && (low > 0 || high < 0))) {
            end = -INFINITY;
        } else if (row[1] != 0) {
            first = fmax(first, ceil((row[1] > 0 ? low : high) / row[1]));
            end = fmin(end, floor((row[1] > 0 ? high : low) / row[1]) + 1);
        }
    }
    columns[0] = first < end ? (int64_t)first : box->end[2];
    columns[1] = first < end ? (int64_t)end : box->end[2];
}

static void fill_columns(const struct border *border, const struct band *band, int64_t y,
                         int64_t begin, int64_t end) {
    for (int64_t c = band->box.begin[0]; c < band->box.end[0]; c++) {
        float *values = band_output(band, c, y, begin), fill = border->fills[c];
        for (int64_t i = 0; i < end - begin; i++)
            values[i] = fill;
    }
}

static void fill_band(const corelane_work *work, const struct band *band) {
    const struct border *border = work->context;
    for (int64_t y = band->box.begin[1]; y < band->box.end[1]; y++) {
        int64_t near[2], inside[2];
        find_columns(&border->placement, y, -1, &band->box, near);
        find_columns(&border->placement, y, 0, &band->box, inside);
        fill_columns(border, band, y, band->box.begin[2], near[0]);
        fill_columns(border, band, y, near[1], band->box.end[2]);
        for (int64_t x = near[0]; x < near[1]; x++) {
            if (x == inside[0] && (x = inside[1]) >= near[1])
                break;
            float share = share_inside(border, y, x);
            for (int64_t c = band->box.begin[0]; share < 1 && c < band->box.end[0]; c++) {
                float *value = band_output(band, c, y, x), fill = border->fills[c];
                *value = share > 0 ? (*value - fill) * share + fill : fill;
            }
        }
    }
}

static corelane_status run(const corelane_work *work, corelane_error *err) {
    (void)err;
    const struct border *border = work->context;
    corelane_dtype dtype = work->outputs[0]->dtype;
    corelane_stage last = stage_make(border->rule == BORDER_PILLOW ? STAGE_SHIFT : STAGE_ROUND,
                                     CORELANE_FLOAT32, dtype);
    last.constants = &(double){BLEND_SLACK};
    bands_run(work, 0, fill_band, &(struct pass){!dtype_is_float(dtype), {&last}});
    return CORELANE_OK;
}

corelane_status border_plan(corelane_step *step, const struct pixel_placement *placement,
                            enum border_rule rule, const corelane_arg *fill, corelane_dtype dtype,
                            corelane_error *err) {
    int64_t channels = step->inputs[0]->shape[0];
    struct border *border =
        corelane_step_memory(step, sizeof *border + (size_t)channels * sizeof(float));
    if (!border)
        return fail_memory(err);
    border->placement = *placement;
    border->rule = rule;
    for (int64_t c = 0; fill->is_set && c < channels; c++)
        border->fills[c] = (float)dtype_rounded(dtype, fill->numbers[fill->count > 1 ? c : 0]);
    corelane_stencil stencil = {sizeof stencil,
                                dtype,
                                .run = run,
                                .context = border,
                                .cost_ns = BAND_COST_NS,
                                .scratch_bytes = bands_scratch_bytes};
    return corelane_step_stencil(step, &stencil, err);
}
