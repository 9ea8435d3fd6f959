#include "worker/plan/geometry.h"

#include <math.h>

/* An axis that leans by less than this share of its step has not turned. */
#define NEGLIGIBLE_TURN 1e-4
/* An element's centre that is this close to an edge, in elements, lies inside it. */
#define EDGE_TOLERANCE 1e-6

enum axis_group { CHANNELS, SPACE, BEYOND };

static enum axis_group group_of(int axis) {
    return axis == 0 ? CHANNELS : axis <= SPATIAL_MAX_AXES ? SPACE : BEYOND;
}

static bool mixes(const corelane_map *map, int in_ndim, enum axis_group a, enum axis_group b) {
    for (int i = 0; i < in_ndim; i++)
        for (int j = 0; j < map->ndim; j++)
            if (map->matrix[i][j] != 0 &&
                ((group_of(i) == a && group_of(j) == b) || (group_of(i) == b && group_of(j) == a)))
                return true;
    return false;
}

bool geometry_of_map(const corelane_map *map, int in_ndim, struct matrix *matrix) {
    *matrix = (struct matrix){0};
    bool is_followed[SPATIAL_MAX_AXES] = {false};
    for (int i = 0; i < SPATIAL_MAX_AXES && i + 1 < in_ndim; i++) {
        matrix->at[i][3] = map->offset[i + 1];
        for (int j = 0; j < SPATIAL_MAX_AXES && j + 1 < map->ndim; j++) {
            matrix->at[i][j] = map->matrix[i + 1][j + 1];
            is_followed[j] |= matrix->at[i][j] != 0;
        }
    }
    /* An axis that the input lacks has a column in its affine all the same, which a new axis takes.
     */
    for (int i = (int)max_i64(in_ndim - 1, 0), j = 0; i < SPATIAL_MAX_AXES; i++, j++) {
        while (j < SPATIAL_MAX_AXES && is_followed[j])
            j++;
        if (j < SPATIAL_MAX_AXES)
            matrix->at[i][j] = 1;
    }
    return !mixes(map, in_ndim, SPACE, CHANNELS) && !mixes(map, in_ndim, SPACE, BEYOND);
}

static bool keeps_axis(const corelane_map *map, const corelane_view *in, int axis) {
    bool keeps = axis < map->ndim && map->shape[axis] == in->shape[axis] && map->offset[axis] == 0;
    for (int j = 0; keeps && j < map->ndim; j++)
        keeps = map->matrix[axis][j] == (j == axis);
    return keeps;
}

bool map_is_identity(const corelane_map *map, const corelane_view *in) {
    bool is_identity = map->ndim == in->ndim;
    for (int axis = 0; is_identity && axis < in->ndim; axis++)
        is_identity =
            keeps_axis(map, in, axis) && box_length(&map->window, axis) == in->shape[axis];
    return is_identity;
}

static bool turns(struct matrix matrix) {
    for (int i = 0; i < SPATIAL_MAX_AXES; i++)
        for (int j = 0; j < SPATIAL_MAX_AXES; j++)
            if (j != i && fabs(matrix.at[i][j]) > NEGLIGIBLE_TURN * fabs(matrix.at[i][i]))
                return true;
    return false;
}

/* The box around the output's elements that lie in the input's `box`. */
static corelane_box box_after(struct matrix matrix, const corelane_box *box,
                              const corelane_view *in, const corelane_view *out) {
    corelane_box after = box_whole(out);
    struct matrix forward;
    if (!matrix_invert(matrix, &forward))
        return after;
    for (int i = 0; i < SPATIAL_MAX_AXES && i + 1 < out->ndim; i++) {
        double low = forward.at[i][3], high = low, length = (double)out->shape[i + 1];
        for (int j = 0; j < SPATIAL_MAX_AXES && j + 1 < in->ndim; j++) {
            double front = forward.at[i][j] * ((double)box->begin[j + 1] - 0.5);
            double back = forward.at[i][j] * ((double)box->end[j + 1] - 0.5);
            low += fmin(front, back);
            high += fmax(front, back);
        }
        after.begin[i + 1] = (int64_t)fmin(fmax(ceil(low - EDGE_TOLERANCE), 0), length);
        after.end[i + 1] = (int64_t)fmin(
            fmax(floor(high + EDGE_TOLERANCE) + 1, (double)after.begin[i + 1]), length);
        if (box_count(box, in->ndim) == 0)
            after.end[i + 1] = after.begin[i + 1];
    }
    return after;
}

void geometry_lose_way(struct value *value, const char *operation) {
    corelane_value *facts = &value->shown.facts;
    facts->lost_at = facts->lost_at ? facts->lost_at : operation;
    facts->valid = box_whole(value_view(value));
    value->changes |= CHANGE_GRID | CHANGE_AXES;
}

void geometry_follow_map(struct value *out, const struct value *in, const corelane_map *map,
                         const char *operation) {
    const corelane_view *before = value_view(in);
    corelane_view *view = &out->shown.view;
    corelane_value *facts = &out->shown.facts;
    struct matrix matrix, to_original;
    if (before->ndim == 0 || !keeps_axis(map, before, 0))
        out->changes |= CHANGE_CHANNELS;
    if (!geometry_of_map(map, before->ndim, &matrix)) {
        /* A new channel axis shows what the old one was, and the affine was meant for that. */
        view->has_affine &=
            !mixes(map, before->ndim, SPACE, BEYOND) || mixes(map, before->ndim, SPACE, CHANNELS);
        geometry_lose_way(out, operation);
    } else if (!map_is_identity(map, before)) {
        corelane_box valid = facts->valid;
        box_intersect(&valid, &map->window, before->ndim);
        facts->valid = box_after(matrix, &valid, before, view);
        memcpy(to_original.at, facts->to_original, sizeof to_original.at);
        to_original = matrix_product(to_original, matrix);
        memcpy(facts->to_original, to_original.at, sizeof to_original.at);
        if (view->has_affine)
            matrix_to_view(matrix_product(matrix_of_view(before), matrix), view);
        out->changes |= CHANGE_GRID | (turns(matrix) ? CHANGE_AXES : 0);
        out->has_provenance = true;
    }
    if (map->grid) {
        value_take_affine(out, value_of_view(map->grid));
        view->space = map->grid->space;
    }
}
