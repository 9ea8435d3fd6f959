#include "kernels/spatial/regrid.h"

#include <math.h>

corelane_status regrid_check_input(const corelane_view *view, const char *name,
                                   corelane_error *err) {
    if (!view->has_affine)
        return fail(err, CORELANE_INVALID,
                    "%s has no affine; load it from a NIfTI file, or give the array one", name);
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

corelane_status regrid_plan(corelane_step *step, struct matrix positions, const int64_t *shape,
                            const corelane_view *grid, corelane_error *err) {
    corelane_map map;
    corelane_map_init(&map, sizeof map, step);
    TRY(sampling_filter(step, step->args[REGRID_MODE], step->args[REGRID_BLEND_LABELS]->flag,
                        CORELANE_FILTER_LINEAR, CORELANE_FILTER_NEAREST, &map.filter, err));
    map.dtype = sampling_dtype(step, step->args[REGRID_DTYPE], map.filter);
    map.edge = arg_edge(step->args[REGRID_PADDING]);
    map.grid = grid;
    for (int i = 1; i < map.ndim; i++)
        map.shape[i] = shape[i - 1];
    map_set_positions(&map, positions);
    return corelane_step_map(step, &map, err);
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

corelane_status regrid_plan_centred(corelane_step *step, struct matrix map,
                                    const corelane_arg *spatial_size, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    int64_t shape[SPATIAL_MAX_AXES];
    TRY(sampling_shape(step, spatial_size, shape, err));
    struct matrix to_centre = matrix_identity();
    for (int i = 0; i < in->ndim - 1; i++) {
        to_centre.at[i][3] = -(double)(shape[i] - 1) / 2;
        map.at[i][3] += (double)(in->shape[i + 1] - 1) / 2;
    }
    return regrid_plan(step, matrix_product(map, to_centre), shape, NULL, err);
}
