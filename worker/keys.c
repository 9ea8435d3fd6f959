/* Which values of a sample a step acts on, and whether they fit together. */
#include <math.h>
#include <stdio.h>

#include "proto/suggest.h"
#include "worker/chain.h"

/* Grids that are nowhere further apart than this share of a voxel differ only by rounding. */
#define GRID_TOLERANCE 0.05

struct value *sample_find(const struct sample *sample, const char *key) {
    for (size_t i = 0; i < sample->count; i++)
        if (strcmp(sample->values[i].key, key) == 0)
            return &sample->values[i];
    return NULL;
}

corelane_status sample_require(const struct sample *sample, const char *key, struct value **value,
                               corelane_error *err) {
    if ((*value = sample_find(sample, key)))
        return CORELANE_OK;
    struct suggestion suggestion = {.wrong = key};
    char keys[256] = "none";
    for (size_t i = 0, at = 0; i < sample->count && at < sizeof keys; i++) {
        const char *name = sample->values[i].key;
        if (sample->values[i].is_hidden)
            continue;
        suggestion_offer(&suggestion, name, strlen(name));
        at += (size_t)snprintf(keys + at, sizeof keys - at, "%s%s", at ? ", " : "", name);
    }
    return fail(err, CORELANE_INVALID, "the sample has no key '%s' (it has: %s)%s",
                excerpt(key).text, keys, suggestion.hint);
}

static bool is_array(const struct value *value) {
    return value->view.ndim > 0 && !key_is_private(value->key);
}

static bool is_only_array(const struct sample *sample, const struct value *value) {
    for (size_t i = 0; i < sample->count; i++)
        if (&sample->values[i] != value && is_array(&sample->values[i]))
            return false;
    return true;
}

int keys_choose(const struct chain *chain, const struct step *step, const struct sample *sample,
                const struct value *value) {
    if (chain->program->text.is_single)
        return value == sample->values ? 0 : -1;
    for (size_t i = 0; i < step->keys.count; i++)
        if (strcmp(step->keys.items[i], value->key) == 0)
            return (int)i;
    if (step->keys.is_given || (!is_array(value) && sample->count > 1))
        return -1;
    if (step->kind == CORELANE_OP_SPATIAL)
        return value->view.ndim > 1 ? 0 : -1;
    if (step->kind == CORELANE_OP_LABELS)
        return value->view.is_label || is_only_array(sample, value) ? 0 : -1;
    return value->view.is_label ? -1 : 0;
}

static bool have_one_shape(const corelane_view *a, const corelane_view *b) {
    bool is_same = a->ndim == b->ndim;
    for (int axis = 1; is_same && axis < a->ndim; axis++)
        is_same = a->shape[axis] == b->shape[axis];
    return is_same;
}

/* The furthest that two voxels of one index lie apart, in the first grid's smallest voxels. */
static double grid_distance(const corelane_view *a, const corelane_view *b) {
    double voxel = INFINITY, furthest = 0;
    int axes = (int)min_i64(a->ndim - 1, 3);
    for (int j = 0; j < axes; j++)
        voxel = fmin(voxel, hypot(hypot(a->affine[0][j], a->affine[1][j]), a->affine[2][j]));
    for (int i = 0; i < 3; i++) {
        double apart = fabs(a->affine[i][3] - b->affine[i][3]);
        for (int j = 0; j < axes; j++)
            apart += fabs(a->affine[i][j] - b->affine[i][j]) * (double)a->shape[j + 1];
        furthest = fmax(furthest, apart);
    }
    return furthest > 0 ? furthest / voxel : 0;
}

struct value_text {
    char text[400];
};

static struct value_text value_text(const struct value *value) {
    struct value_text name;
    snprintf(name.text, sizeof name.text, value->path ? "%s (%s)" : "%s", value->key, value->path);
    return name;
}

static corelane_status check_grid(const struct value *first, const struct value *other,
                                  corelane_error *err) {
    const corelane_view *a = &first->view, *b = &other->view;
    if (!have_one_shape(a, b))
        return fail(err, CORELANE_INVALID,
                    "%s and %s are on different grids: their shapes are %s and %s",
                    value_text(first).text, value_text(other).text,
                    shape_text(a->ndim, a->shape).text, shape_text(b->ndim, b->shape).text);
    double distance = a->has_affine && b->has_affine ? grid_distance(a, b) : 0;
    if (distance > GRID_TOLERANCE)
        return fail(err, CORELANE_INVALID,
                    "%s and %s are on different grids: their affines are up to %.3g voxels apart; "
                    "resample_to_match puts one on the other's",
                    value_text(first).text, value_text(other).text, distance);
    return CORELANE_OK;
}

corelane_status keys_check(const struct chain *chain, const struct step *step,
                           struct sample *sample, corelane_error *err) {
    struct value *first = NULL, *value;
    for (size_t i = 0; i < step->keys.count && !step->allows_missing_keys; i++)
        TRY(sample_require(sample, step->keys.items[i], &value, err));
    if (step->kind != CORELANE_OP_SPATIAL)
        return CORELANE_OK;
    for (value = sample->values; value < sample->values + sample->count; value++) {
        if (keys_choose(chain, step, sample, value) < 0)
            continue;
        first = first ? first : value;
        if (value == first || (step->op->flags & CORELANE_OP_ANY_SHAPES))
            continue;
        TRY(check_grid(first, value, err));
        /* Or rounding in a header could give an image and its label different lengths. */
        if (first->view.has_affine && value->view.has_affine)
            memcpy(value->view.affine, first->view.affine, sizeof value->view.affine);
    }
    if (!first && !step->keys.is_given)
        return fail(err, CORELANE_INVALID,
                    "no key has spatial axes; a tensor needs a channel axis first, and then those");
    return CORELANE_OK;
}

static bool is_scan(const struct value *value) {
    return value->is_from_file && value->view.has_affine && !value->is_hidden;
}

corelane_status keys_check_labels_fit(const struct sample *sample, corelane_error *err) {
    const struct value *image = sample->values, *end = image + sample->count;
    while (image < end && (!is_scan(image) || image->view.is_label))
        image++;
    for (const struct value *label = sample->values; image < end && label < end; label++)
        if (is_scan(label) && label->view.is_label)
            TRY(check_grid(image, label, err));
    return CORELANE_OK;
}
