#include "worker/plan/geometry.h"

#include <math.h>

#include "worker/plan/lower.h"

/* An axis that leans by less than this share of its step has not turned. */
#define NEGLIGIBLE_TURN 1e-4
/* In elements. A file's affine is float32, so what lies on an edge can seem this far beyond it. */
#define EDGE_TOLERANCE 1e-3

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
    /* Likewise, an axis that the output lacks keeps the column of one that was dropped. */
    for (int i = 0, j = (int)max_i64(map->ndim - 1, 0); i < SPATIAL_MAX_AXES; i++) {
        const double *row = matrix->at[i];
        while (j < SPATIAL_MAX_AXES && (matrix->at[0][j] || matrix->at[1][j] || matrix->at[2][j]))
            j++;
        if (j < SPATIAL_MAX_AXES && row[0] == 0 && row[1] == 0 && row[2] == 0)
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
    bool is_identity = map->ndim == in->ndim && !map->displace;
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

/* `forward` takes a box of `in` to a region of `out`. Gives the box around the elements whose
 * centres lie in that region, or within `margin` of it. */
static corelane_box box_through(struct matrix forward, const corelane_box *box,
                                const corelane_view *in, const corelane_view *out, double margin) {
    corelane_box after = box_whole(out);
    for (int i = 0; i < SPATIAL_MAX_AXES && i + 1 < out->ndim; i++) {
        double low = forward.at[i][3], high = low, length = (double)out->shape[i + 1];
        for (int j = 0; j < SPATIAL_MAX_AXES && j + 1 < in->ndim; j++) {
            double front = forward.at[i][j] * ((double)box->begin[j + 1] - 0.5);
            double back = forward.at[i][j] * ((double)box->end[j + 1] - 0.5);
            low += fmin(front, back);
            high += fmax(front, back);
        }
        after.begin[i + 1] = (int64_t)fmin(fmax(ceil(low - margin), 0), length);
        after.end[i + 1] =
            (int64_t)fmin(fmax(floor(high + margin) + 1, (double)after.begin[i + 1]), length);
        if (box_count(box, in->ndim) == 0)
            after.end[i + 1] = after.begin[i + 1];
    }
    return after;
}

static bool is_whole(struct matrix matrix) {
    for (int i = 0; i < SPATIAL_MAX_AXES; i++)
        for (int j = 0; j <= SPATIAL_MAX_AXES; j++)
            if (matrix.at[i][j] != rint(matrix.at[i][j]))
                return false;
    return true;
}

/* The original's elements whose centres lie within `margin` of the part of `view` that is valid. */
static corelane_box box_in_original(const corelane_value *facts, const corelane_view *view,
                                    double margin) {
    struct matrix to_original;
    memcpy(to_original.at, facts->to_original, sizeof to_original.at);
    return box_through(to_original, &facts->valid, view, facts->original, margin);
}

/* A resampling can end just short of the centres of the original's outermost elements, as one with
 * aligned corners does. They stay covered until a later step moves that side. */
static void narrow_covered(corelane_value *facts, const corelane_view *view,
                           const corelane_box *seen_before, bool has_resampled) {
    corelane_box seen = box_in_original(facts, view, EDGE_TOLERANCE);
    corelane_box touched = box_in_original(facts, view, 0.5 - EDGE_TOLERANCE);
    int ndim = facts->original->ndim;
    for (int axis = 1; axis < ndim && box_count(&seen, ndim) > 0; axis++) {
        int64_t length = facts->original->shape[axis];
        if (seen.begin[axis] <= seen_before->begin[axis] ||
            (has_resampled && touched.begin[axis] == 0))
            seen.begin[axis] = 0;
        if (seen.end[axis] >= seen_before->end[axis] ||
            (has_resampled && touched.end[axis] == length))
            seen.end[axis] = length;
    }
    box_intersect(&facts->covered, &seen, ndim);
}

/* As in MONAI, a warp goes back under its own edge rule, and what a crop cut comes back as 0. */
static void follow_fill(corelane_value *facts, const corelane_map *map, bool has_cut) {
    bool is_warp = map->filter != CORELANE_FILTER_NONE && !map_is_stretch(map);
    if (is_warp && map->edge != CORELANE_EDGE_CUT)
        facts->fill = map->edge;
    else if (is_warp || has_cut)
        facts->fill = CORELANE_EDGE_CONSTANT;
    if (facts->fill == CORELANE_EDGE_CONSTANT)
        facts->filled = facts->covered;
}

static void extend_way(corelane_value *facts, struct matrix matrix, const corelane_map *map,
                       const corelane_view *before, const corelane_view *after) {
    struct matrix forward, to_original;
    corelane_box valid_before = facts->valid, read = facts->valid;
    corelane_box seen_before = box_in_original(facts, before, EDGE_TOLERANCE);
    box_intersect(&read, &map->window, before->ndim);
    /* An element that lies only partly on the input is no padding either. */
    facts->valid = matrix_invert(matrix, &forward)
                       ? box_through(forward, &read, before, after, 0.5 - EDGE_TOLERANCE)
                       : box_whole(after);
    memcpy(to_original.at, facts->to_original, sizeof to_original.at);
    to_original = matrix_product(to_original, matrix);
    memcpy(facts->to_original, to_original.at, sizeof to_original.at);
    narrow_covered(facts, after, &seen_before, !is_whole(matrix));
    corelane_box kept = box_through(matrix, &facts->valid, after, before, 0.5 - EDGE_TOLERANCE);
    follow_fill(facts, map, !box_contains(&kept, &valid_before, before->ndim));
}

/* Another value is a new quantity. It takes what the model's header says of neither values nor
 * channels, and keeps that through later steps that make yet another, such as an argmax. */
static corelane_status take_header(msgpack_zone *zone, struct value *out, const struct value *model,
                                   corelane_error *err) {
    bool is_model = strcmp(out->key, model->key) == 0;
    uint32_t changes = (model->changes & ~(uint32_t)UNDONE_CHANGES) |
                       (is_model ? 0 : CHANGE_VALUES | CHANGE_CHANNELS);
    struct header_fact *facts = zone_alloc(zone, model->header.count, sizeof *facts);
    if (!facts)
        return fail_memory(err);
    out->header = (struct header){facts};
    out->changes = 0;
    for (size_t i = 0; i < model->header.count; i++) {
        if (model->header.facts[i].ends_with & changes)
            continue;
        facts[out->header.count] = model->header.facts[i];
        facts[out->header.count++].ends_with &= is_model ? ~0u : ~(uint32_t)CHANGE_CONTENT;
    }
    return CORELANE_OK;
}

corelane_status geometry_go_back(msgpack_zone *zone, struct value *out, const struct value *model,
                                 corelane_error *err) {
    const corelane_view *original = model->shown.facts.original;
    corelane_view *view = &out->shown.view;
    if (!view_same_spatial_shape(view, original))
        return fail(err, CORELANE_INVALID, "its plan gave a map that does not end on the original");
    view->has_affine = original->has_affine;
    view->space = original->space;
    memcpy(view->affine, original->affine, sizeof view->affine);
    out->shown.facts.millimetres = model->shown.facts.millimetres;
    value_start_history(out);
    out->shown.facts.original = original;
    out->shown.facts.path =
        model->shown.facts.path ? model->shown.facts.path : out->shown.facts.path;
    return take_header(zone, out, model, err);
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
    struct matrix matrix;
    if (before->ndim == 0 || !keeps_axis(map, before, 0))
        out->changes |= CHANGE_CHANNELS;
    if (!geometry_of_map(map, before->ndim, &matrix)) {
        /* A new channel axis shows what the old one was, and the affine was meant for that. */
        view->has_affine &=
            !mixes(map, before->ndim, SPACE, BEYOND) || mixes(map, before->ndim, SPACE, CHANNELS);
        geometry_lose_way(out, operation);
    } else if (!map_is_identity(map, before)) {
        extend_way(facts, matrix, map, before, view);
        if (view->has_affine)
            matrix_to_view(matrix_product(matrix_of_view(before), matrix), view);
        out->changes |= CHANGE_GRID | (turns(matrix) ? CHANGE_AXES : 0);
        out->has_provenance = true;
    }
    if (map->displace)
        geometry_lose_way(out, operation);
    if (map->grid) {
        value_take_affine(out, value_of_view(map->grid));
        view->space = map->grid->space;
    }
    if (map->has_affine) {
        view->has_affine = true;
        memcpy(view->affine, map->affine, sizeof view->affine);
    }
    if (map->is_origin)
        value_start_history(out);
}
