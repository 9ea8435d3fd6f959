#include "kernels/picture/tilt.h"

#include <math.h>

#include "kernels/spatial/sampling.h"

#define RADIANS (M_PI / 180)
/* Pillow finds the nearest pixel with 16 bits behind the point, if the rest fits in 15. */
#define PILLOW_ONE 65536.0
#define PILLOW_REACH 32768

/* From the output to the picture, as (x, y) = at * (x, y, 1). Whole numbers are pixels' edges. */
struct edge_map {
    double at[2][3];
};

static double applied(const struct edge_map *map, int row, double x, double y) {
    return map->at[row][0] * x + map->at[row][1] * y + map->at[row][2];
}

/* Makes a quarter turn exact. */
static double tidy(double x) {
    return fabs(x) < 1e-15 ? 0 : x;
}

static struct edge_map invert_tilt(const struct tilt *tilt, const double size[2]) {
    double turn = tilt->angle * RADIANS, shear = tilt->shear[1] * RADIANS;
    double slope = tan(tilt->shear[0] * RADIANS), cosine = tidy(cos(turn)), sine = tidy(sin(turn));
    double a = tidy(cos(turn - shear)) / cos(shear), c = tidy(sin(turn - shear)) / cos(shear);
    struct edge_map map = {{{(cosine - c * slope) / tilt->scale, (a * slope + sine) / tilt->scale},
                            {-c / tilt->scale, a / tilt->scale}}};
    const double middle[] = {size[0] / 2, size[1] / 2};
    const double *centre = tilt->center ? tilt->center : middle;
    for (int row = 0; row < 2; row++)
        map.at[row][2] = centre[row] - applied(&map, row, centre[0] + tilt->translate[0],
                                               centre[1] + tilt->translate[1]);
    return map;
}

static void expand(const struct editing *editing, struct edge_map *map, double size[2]) {
    const double old[] = {size[0], size[1]};
    bool is_pillow = editing->tone.backend == BACKEND_PILLOW;
    bool is_turn = !editing->edit->tilt.center && map->at[0][0] == 0 &&
                   editing->style.backend->integer != BACKEND_V1;
    for (int row = 0; row < 2; row++) {
        double low = INFINITY, high = -INFINITY;
        for (int corner = 0; corner < 4; corner++) {
            double at = applied(map, row, corner & 1 ? old[0] : 0, corner & 2 ? old[1] : 0);
            at = is_pillow ? at : trunc(at * 1e4) / 1e4;
            low = fmin(low, at);
            high = fmax(high, at);
        }
        size[row] = is_turn ? old[!row] : ceil(high) - floor(low);
    }
    for (int row = 0; row < 2; row++)
        map->at[row][2] = applied(map, row, (old[0] - size[0]) / 2, (old[1] - size[1]) / 2);
}

static bool suits_fixed_point(const struct edge_map *map, const double size[2]) {
    for (int i = 0; i < 8; i++)
        if (fabs(applied(map, i & 1, i & 2 ? size[0] : 0, i & 4 ? size[1] : 0)) >= PILLOW_REACH)
            return false;
    return map->at[0][1] != 0 || map->at[1][0] != 0;
}

/* Returns whether every pixel lands on one of the picture's. */
static bool place(const struct edge_map *map, bool is_fixed, struct pixel_placement *placement) {
    bool is_whole = true;
    for (int axis = 0; axis < 2; axis++) {
        const double entries[] = {map->at[!axis][1], map->at[!axis][0],
                                  applied(map, !axis, 0.5, 0.5)};
        for (int i = 0; i < 3; i++) {
            double entry =
                is_fixed ? floor(entries[i] * PILLOW_ONE + 0.5) / PILLOW_ONE : entries[i];
            placement->matrix[axis][i] = entry -= i == 2 ? 0.5 : 0;
            is_whole &= entry == rint(entry);
        }
    }
    return is_whole;
}

static bool has_other_than_zeros(const corelane_arg *fill) {
    for (size_t i = 0; fill->is_set && i < fill->count; i++)
        if (fill->numbers[i] != 0)
            return true;
    return false;
}

static corelane_status plan_map(struct editing *editing, corelane_error *err) {
    corelane_step *step = editing->step;
    const corelane_view *in = step->inputs[0];
    const corelane_arg *fill = editing->style.fill;
    struct edit_state *state = editing->state;
    TRY(border_check_fill(step, fill, err));
    corelane_map map;
    corelane_map_init(&map, sizeof map, step);
    TRY(sampling_filter(step, editing->style.interpolation, false, CORELANE_FILTER_NEAREST,
                        CORELANE_FILTER_NEAREST, &map.filter, err));
    if (map.filter == CORELANE_FILTER_CUBIC)
        map.filter = CORELANE_FILTER_STEEP_CUBIC;
    double size[] = {(double)in->shape[2], (double)in->shape[1]};
    struct edge_map edges = invert_tilt(&editing->edit->tilt, size);
    if (editing->edit->tilt.expands)
        expand(editing, &edges, size);
    /* A label of any type must lie where its picture does. */
    bool is_pillow = editing->style.backend->integer == BACKEND_PILLOW;
    if (is_pillow && filter_blends(map.filter))
        TRY(backend_check_pillows_blend(in, err));
    bool is_fixed = is_pillow && !filter_blends(map.filter) && suits_fixed_point(&edges, size);
    if (place(&edges, is_fixed, &state->placement))
        map.filter = CORELANE_FILTER_NEAREST;
    for (int axis = 0; axis < 2; axis++) {
        const double *row = state->placement.matrix[axis];
        TRY(sampling_length(size[!axis], axis, &map.shape[axis + 1], err));
        state->placement.shape[axis] = in->shape[axis + 1];
        map.matrix[axis + 1][1] = row[0];
        map.matrix[axis + 1][2] = row[1];
        map.offset[axis + 1] = row[2];
    }
    bool blends = filter_blends(map.filter);
    editing->goes_on =
        blends ? is_pillow || fill->is_set : !in->is_label && has_other_than_zeros(fill);
    state->rule = !blends ? BORDER_NEAREST : is_pillow ? BORDER_PILLOW : BORDER_TORCH;
    if (blends && editing->goes_on) {
        map.dtype = CORELANE_FLOAT32;
        map.edge = is_pillow ? CORELANE_EDGE_REPLICATE : CORELANE_EDGE_CONSTANT;
    }
    return corelane_step_map(step, &map, err);
}

corelane_status tilt_plan(struct editing *editing, corelane_error *err) {
    const struct edit_state *state = editing->state;
    if (state->phase == 0)
        return plan_map(editing, err);
    return border_plan(editing->step, &state->placement, state->rule, editing->style.fill,
                       state->dtype, err);
}
