#include "worker/plan/grids.h"

#include <math.h>
#include <stdio.h>

/* Grids that are nowhere further apart than this share of a voxel differ only by rounding. */
#define GRID_TOLERANCE 0.05

/* The furthest that two voxels of one index lie apart, in the first grid's smallest voxels. */
static double grid_distance(const struct value *first, const struct value *other) {
    const corelane_view *a = value_view(first), *b = value_view(other);
    if (!a->has_affine || !b->has_affine)
        return 0;
    double ratio = unit_ratio(other->shown.facts.millimetres, first->shown.facts.millimetres);
    double voxel = INFINITY, furthest = 0;
    int axes = (int)min_i64(a->ndim - 1, 3);
    for (int j = 0; j < axes; j++)
        voxel = fmin(voxel, hypot(hypot(a->affine[0][j], a->affine[1][j]), a->affine[2][j]));
    for (int i = 0; i < 3; i++) {
        double apart = fabs(a->affine[i][3] - b->affine[i][3] * ratio);
        for (int j = 0; j < axes; j++)
            apart += fabs(a->affine[i][j] - b->affine[i][j] * ratio) * (double)a->shape[j + 1];
        furthest = fmax(furthest, apart);
    }
    return furthest > 0 ? furthest / voxel : 0;
}

bool grids_agree(const struct value *first, const struct value *other) {
    return view_same_spatial_shape(value_view(first), value_view(other)) &&
           !(grid_distance(first, other) > GRID_TOLERANCE);
}

struct value_text {
    char text[400];
};

static struct value_text value_text(const struct value *value) {
    struct value_text name;
    snprintf(name.text, sizeof name.text, value->shown.facts.path ? "%s (%s)" : "%s", value->key,
             value->shown.facts.path);
    return name;
}

static corelane_status fail_grids(const struct value *first, const struct value *other,
                                  corelane_error *err) {
    const corelane_view *a = value_view(first), *b = value_view(other);
    if (!view_same_spatial_shape(a, b))
        return fail(err, CORELANE_INVALID,
                    "%s and %s are on different grids: their shapes are %s and %s",
                    value_text(first).text, value_text(other).text,
                    shape_text(a->ndim, a->shape).text, shape_text(b->ndim, b->shape).text);
    return fail(err, CORELANE_INVALID,
                "%s and %s are on different grids: their affines are up to %.3g voxels apart; "
                "resample_to_match puts one on the other's",
                value_text(first).text, value_text(other).text, grid_distance(first, other));
}

/* Some of a sample's values. */
struct value_list {
    const struct value *values[MAX_KEYS];
    size_t count;
};

static void list_add(struct value_list *list, const struct value *value) {
    if (list->count < MAX_KEYS)
        list->values[list->count++] = value;
}

static const struct value *find_on_grid(const struct value_list *list, const struct value *value) {
    for (size_t i = 0; i < list->count; i++)
        if (grids_agree(list->values[i], value))
            return list->values[i];
    return NULL;
}

static corelane_status check_label(const struct value_list *images, const struct value *label,
                                   corelane_error *err) {
    return images->count == 0 || find_on_grid(images, label)
               ? CORELANE_OK
               : fail_grids(images->values[0], label, err);
}

static corelane_status take_grid(const struct value *model, const struct value **place,
                                 msgpack_zone *zone, corelane_error *err) {
    if (grid_distance(model, *place) == 0 &&
        unit_ratio(model->shown.facts.millimetres, (*place)->shown.facts.millimetres) == 1)
        return CORELANE_OK;
    if (!value_view(model)->has_affine || !value_view(*place)->has_affine)
        return CORELANE_OK;
    struct value *value = value_copy(zone, *place);
    if (!value)
        return fail_memory(err);
    value_take_affine(value, model);
    *place = value;
    return CORELANE_OK;
}

corelane_status grids_check_step(const struct step *step, struct sample *sample, const int *places,
                                 msgpack_zone *zone, corelane_error *err) {
    bool needs_one = step->op->flags & CORELANE_OPERATION_ONE_GRID;
    if ((step->kind != CORELANE_OP_SPATIAL && !needs_one) ||
        (step->op->flags & CORELANE_OPERATION_ANY_GRID))
        return CORELANE_OK;
    struct value_list grids, images;
    grids.count = images.count = 0;
    for (size_t i = 0; i < sample->count; i++) {
        if (places[i] < 0)
            continue;
        const struct value *value = sample->values[i], *model = find_on_grid(&grids, value);
        if (!model && grids.count > 0 && needs_one)
            return fail_grids(grids.values[0], value, err);
        if (model)
            TRY(take_grid(model, &sample->values[i], zone, err));
        else
            list_add(&grids, value);
        if (value_kind(value) == CORELANE_KIND_IMAGE)
            list_add(&images, sample->values[i]);
    }
    for (size_t i = 0; i < sample->count; i++)
        if (places[i] >= 0 && value_kind(sample->values[i]) == CORELANE_KIND_LABEL)
            TRY(check_label(&images, sample->values[i], err));
    return CORELANE_OK;
}

static bool is_scan(const struct value *value, corelane_kind kind) {
    return value->is_from_file && value_view(value)->has_affine && value_kind(value) == kind;
}

corelane_status grids_check_scans(const struct sample *sample, corelane_error *err) {
    struct value_list images;
    images.count = 0;
    for (size_t i = 0; i < sample->count; i++)
        if (is_scan(sample->values[i], CORELANE_KIND_IMAGE))
            list_add(&images, sample->values[i]);
    for (size_t i = 0; i < sample->count; i++)
        if (is_scan(sample->values[i], CORELANE_KIND_LABEL))
            TRY(check_label(&images, sample->values[i], err));
    return CORELANE_OK;
}
