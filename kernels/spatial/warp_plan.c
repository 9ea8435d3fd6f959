/* Where a warp's positions lie, and which part of the input a box of them reaches. */
#include "kernels/spatial/warp_plan.h"

#define INTERPOLANT_MAX_SPAN (1 << 20)

/* How far the bend can move a position along one axis of the input, with room for rounding. */
static double bend_margin(const struct warp *warp, int axis) {
    double margin = 0;
    for (int j = 0; j < SPATIAL_MAX_AXES; j++)
        margin += fabs(warp->map.at[axis][j]) * warp->bend.limits[j];
    return warp->bend.displace ? 1.001 * margin + 0.001 : 0;
}

corelane_status warp_prepare_interpolant(struct warp *warp, const corelane_view *in,
                                         struct resampling *coefficients, corelane_error *err) {
    resampling_init(coefficients, in, CORELANE_FLOAT32);
    for (int axis = 0; axis < in->ndim - 1; axis++) {
        double *row = warp->map.at[axis], margin = bend_margin(warp, axis);
        double low = row[3] - margin - INTERPOLANT_MAX_TAPS,
               high = row[3] + margin + INTERPOLANT_LANES + 2;
        for (int j = 0; j < in->ndim - 1; j++) {
            low += fmin(row[j] * (double)(warp->shape[j] - 1), 0);
            high += fmax(row[j] * (double)(warp->shape[j] - 1), 0);
        }
        low = floor(low);
        if (!(high - low <= INTERPOLANT_MAX_SPAN))
            return fail(err, CORELANE_INVALID,
                        "the positions span %.3g elements, but the limit for this mode is %d",
                        high - low, INTERPOLANT_MAX_SPAN);
        coefficients->maps[axis] = (struct axis_map){.in_length = in->shape[axis + 1],
                                                     .out_length = (int64_t)(high - low),
                                                     .filter = warp->filter,
                                                     .edge = warp->edge,
                                                     .offset = low,
                                                     .step = 1,
                                                     .gives_coefficients = true};
        row[3] -= low;
        warp->kept[axis].begin -= (int64_t)low;
        warp->kept[axis].end -= (int64_t)low;
    }
    return CORELANE_OK;
}

static void place_input_axis(struct warper *warper, const corelane_view *in,
                             const struct warp *warp, int place) {
    int axis = warper->order.axes[place];
    int64_t n = warper->lengths[place] = in->shape[axis + 1];
    double *row = warper->map.at[place];
    /* Nearest is the whole part of a position that is half an element further on. */
    double shift = warper->is_linear ? -warper->interpolant.lead : 0.5;
    row[3] = warp->map.at[axis][3] + shift;
    double furthest = fabs(row[3]) + bend_margin(warp, axis);
    for (int column = Z; column <= X; column++) {
        int from = warper->order.axes[column];
        row[column] = from < 0 ? 0 : warp->map.at[axis][from];
        furthest += from < 0 ? 0 : fabs(row[column]) * (double)warp->shape[from];
    }
    warper->is_far |= !(furthest < FAR_POSITION);
    /* Turning an axis round could tip a tie, which changes a value that is not blended. */
    bool is_turned = warper->is_turned[place] =
        !warper->order.is_exact && n > 1 && in->strides[axis + 1] < 0;
    for (int column = Z; column <= 3; column++) {
        int64_t entry = furthest < FAR_POSITION ? llrint(row[column] * FIXED_ONE) : 0;
        int64_t end = column == 3 ? n - 1 : 0;
        warper->fixed[place][column] = is_turned ? end * (int64_t)FIXED_ONE - entry : entry;
        row[column] = is_turned ? (double)end - row[column] : row[column];
    }
    for (int j = 0; j < SPATIAL_MAX_AXES; j++)
        warper->factors[place][j] = (float)(is_turned ? -1 : 1) * (float)warp->map.at[axis][j];
    warper->margins[place] = to_fixed(bend_margin(warp, axis));
    /* Only an interpolant keeps less than all of its input, and its input is never turned. */
    warper->lowest[place] = to_fixed((double)warp->kept[axis].begin + shift - CUT_TOLERANCE);
    warper->highest[place] = to_fixed((double)warp->kept[axis].end - 1 + shift + CUT_TOLERANCE);
}

corelane_status warper_plan(struct warper *warper, const struct warp *warp, const corelane_view *in,
                            corelane_view *out, corelane_error *err) {
    *warper = (struct warper){.edge = warp->edge,
                              .is_linear = warp->filter >= CORELANE_FILTER_LINEAR,
                              .lengths = {1, 1, 1},
                              .is_cut = warp->is_cut,
                              .bend = warp->bend};
    if (filter_is_interpolant(warp->filter))
        interpolant_init(&warper->interpolant, warp->filter);
    TRY(row_order_plan(&warper->order, in, warp->shape, (const int[]){0, 1, 2}, warp->dtype,
                       filter_blends(warp->filter), out, err));
    for (int place = Z; place <= X; place++)
        if (warper->order.axes[place] >= 0)
            place_input_axis(warper, in, warp, place);
    if (warper->is_far && warp->bend.displace)
        return fail(err, CORELANE_INVALID, "a displaced position may lie beyond the limit of %g",
                    FAR_POSITION);
    return CORELANE_OK;
}

static struct interval reach_along(const struct warper *warper, int place,
                                   const struct interval outputs[SPATIAL_MAX_AXES]) {
    int64_t lowest[SPATIAL_MAX_AXES], highest[SPATIAL_MAX_AXES], n = warper->lengths[place];
    for (int column = Z; column <= X; column++) {
        bool rises = warper->map.at[place][column] > 0;
        lowest[column] = rises ? outputs[column].begin : outputs[column].end - 1;
        highest[column] = rises ? outputs[column].end - 1 : outputs[column].begin;
    }
    int64_t margin = warper->margins[place], width = 1 + warper->is_linear;
    int64_t low = (warper_position(warper, place, lowest[Z], lowest[Y], lowest[X]) - margin) >> 32;
    int64_t high =
        (warper_position(warper, place, highest[Z], highest[Y], highest[X]) + margin) >> 32;
    if (warper->interpolant.taps)
        width = place == X ? INTERPOLANT_LANES : warper->interpolant.taps;
    struct interval inputs = fold_interval((struct interval){low, high + width}, n, warper->edge);
    /* At either end, a linear point still fetches two elements. */
    if (warper->is_linear && n > 1)
        inputs = (struct interval){min_i64(inputs.begin, n - 2), max_i64(inputs.end, 2)};
    return warper->is_turned[place] ? (struct interval){n - inputs.end, n - inputs.begin} : inputs;
}

void warper_reach(const struct warper *warper, const corelane_box *box, corelane_box *in_box) {
    const int *axes = warper->order.axes;
    const struct interval outputs[] = {box_interval(box, axes[Z]), box_interval(box, axes[Y]),
                                       box_interval(box, axes[X])};
    *in_box = (corelane_box){{box->begin[0]}, {box->end[0]}};
    for (int place = Z; place <= X; place++) {
        if (axes[place] < 0)
            continue;
        struct interval inputs = reach_along(warper, place, outputs);
        in_box->begin[axes[place] + 1] = inputs.begin;
        in_box->end[axes[place] + 1] = inputs.end;
    }
}
