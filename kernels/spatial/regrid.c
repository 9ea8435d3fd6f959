#include "kernels/spatial/regrid.h"

#include <math.h>
#include <string.h>

corelane_status regrid_check_input(const corelane_view *view, const char *name,
                                   corelane_error *err) {
    if (!view->has_affine)
        return fail(err, CORELANE_INVALID,
                    "%s has no affine; load a file that states one, or give the array one", name);
    return spatial_check_input(view, err);
}

bool regrid_is_needless(const corelane_view *in, struct matrix map, const int64_t *shape) {
    for (int i = 0; i < in->ndim - 1; i++) {
        if (shape[i] != in->shape[i + 1])
            return false;
        for (int j = 0; j < 4; j++)
            if (!(fabs(map.at[i][j] - (i == j)) <= REGRID_TOLERANCE))
                return false;
    }
    return true;
}

void map_set_positions(corelane_map *map, struct matrix positions) {
    for (int i = 1; i < map->ndim; i++) {
        map->offset[i] = positions.at[i - 1][3];
        for (int j = 1; j < map->ndim; j++)
            map->matrix[i][j] = positions.at[i - 1][j - 1];
    }
}

corelane_status regrid_map(corelane_step *step, struct matrix positions, const int64_t *shape,
                           corelane_map *map, corelane_error *err) {
    corelane_map_init(map, sizeof *map, step);
    TRY(sampling_filter(step, step->args[REGRID_MODE], step->args[REGRID_BLEND_LABELS]->flag,
                        CORELANE_FILTER_LINEAR, CORELANE_FILTER_NEAREST, &map->filter, err));
    map->dtype = sampling_dtype(step, step->args[REGRID_DTYPE], map->filter);
    map->edge = arg_edge(step->args[REGRID_PADDING]);
    for (int i = 1; i < map->ndim; i++)
        map->shape[i] = shape[i - 1];
    map_set_positions(map, positions);
    return CORELANE_OK;
}

corelane_status regrid_map_centred(corelane_step *step, struct matrix positions,
                                   const int64_t *shape, corelane_map *map, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    struct matrix to_centre = matrix_identity();
    for (int i = 0; i < in->ndim - 1; i++) {
        to_centre.at[i][3] = -(double)(shape[i] - 1) / 2;
        positions.at[i][3] += (double)(in->shape[i + 1] - 1) / 2;
    }
    return regrid_map(step, matrix_product(positions, to_centre), shape, map, err);
}

void map_set_nominal(const corelane_step *step, struct matrix positions, corelane_map *map) {
    corelane_view out = *step->inputs[0];
    map->has_affine = out.has_affine;
    matrix_to_view(matrix_product(matrix_of_view(&out), positions), &out);
    memcpy(map->affine, out.affine, sizeof map->affine);
}

/* The output grows about its centre from n - 1 elements to n, and the input shrinks likewise. */
void regrid_align(const corelane_step *step, const corelane_arg *align_corners, corelane_map *map) {
    if (!align_corners->flag)
        return;
    struct matrix positions = matrix_identity(), grow = positions, shrink = positions;
    bool is_identity = true;
    for (int i = 0; i < map->ndim - 1; i++) {
        double n = (double)step->inputs[0]->shape[i + 1], m = (double)map->shape[i + 1];
        grow.at[i][i] = m > 1 ? m / (m - 1) : 1;
        grow.at[i][3] = m > 1 ? -0.5 : 0;
        shrink.at[i][i] = (n - 1) / n;
        shrink.at[i][3] = shrink.at[i][i] / 2;
        positions.at[i][3] = map->offset[i + 1];
        is_identity &= n == m && positions.at[i][3] == 0;
        for (int j = 0; j < map->ndim - 1; j++) {
            positions.at[i][j] = map->matrix[i + 1][j + 1];
            is_identity &= positions.at[i][j] == (i == j);
        }
    }
    if (is_identity)
        return;
    if (!map->grid)
        map_set_nominal(step, positions, map);
    map_set_positions(map, matrix_product(shrink, matrix_product(positions, grow)));
    if (strcmp(step->args[REGRID_PADDING]->text, "reflection") == 0)
        map->edge = CORELANE_EDGE_REFLECT;
}

/* Turns the axis after `about` towards the one after that. */
static struct matrix rotation(int about, double radians) {
    struct matrix turn = matrix_identity();
    int a = (about + 1) % 3, b = (about + 2) % 3;
    turn.at[a][a] = turn.at[b][b] = cos(radians);
    turn.at[b][a] = sin(radians);
    turn.at[a][b] = -turn.at[b][a];
    return turn;
}

corelane_status regrid_add_part(struct matrix *map, int axes, enum part part, const double *values,
                                size_t count, bool ignores_extra, const char *name,
                                corelane_error *err) {
    int pairs = axes * (axes - 1);
    int most = part == PART_ROTATE ? pairs / 2 : part == PART_SHEAR ? pairs : axes;
    if (count > (size_t)most && !ignores_extra)
        return fail(err, CORELANE_INVALID, "%s has %zu values, but %d spatial %s at most %d", name,
                    count, axes, axes == 1 ? "axis takes" : "axes take", most);
    struct matrix factor = matrix_identity();
    for (int i = 0; i < min_i64((int64_t)count, most); i++) {
        if (part == PART_ROTATE) {
            factor = matrix_product(factor, rotation(axes == 2 ? 2 : i, values[i]));
        } else if (part == PART_SHEAR) {
            int row = i / (axes - 1), column = i % (axes - 1);
            factor.at[row][column + (column >= row)] = values[i];
        } else {
            factor.at[i][part == PART_SCALE ? i : 3] = values[i];
        }
    }
    *map = matrix_product(*map, factor);
    return CORELANE_OK;
}

corelane_status regrid_plan_rotation(corelane_step *step, const double *angles, bool keeps_size,
                                     const corelane_arg *align_corners, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    int axes = in->ndim - 1;
    TRY(spatial_check_input(in, err));
    if (axes == 1)
        return fail(err, CORELANE_INVALID,
                    "the input has shape %s, but needs channels and then 2 or 3 spatial axes",
                    shape_text(in->ndim, in->shape).text);
    struct matrix turn = matrix_identity();
    TRY(regrid_add_part(&turn, axes, PART_ROTATE, angles, axes == 2 ? 1 : 3, false, "angle", err));
    int64_t shape[SPATIAL_MAX_AXES] = {0};
    for (int i = 0; i < axes; i++) {
        double length = 0.5;
        for (int j = 0; j < axes; j++)
            length += (keeps_size ? i == j : fabs(turn.at[i][j])) * (double)in->shape[j + 1];
        TRY(sampling_length(floor(length), i, &shape[i], err));
    }
    corelane_map map;
    TRY(regrid_map_centred(step, turn, shape, &map, err));
    regrid_align(step, align_corners, &map);
    return corelane_step_map(step, &map, err);
}
