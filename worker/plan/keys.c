#include "worker/plan/keys.h"

static bool is_array(const struct value *value) {
    return !value->is_hidden && (value_is_image_or_label(value) || value->is_undeclared);
}

static bool is_only_array(const struct sample *sample, const struct value *value) {
    for (size_t i = 0; i < sample->count; i++)
        if (sample->values[i] != value && is_array(sample->values[i]))
            return false;
    return true;
}

static bool has_spatial_axes(const struct value *value) {
    return value_view(value)->ndim > 1;
}

static int choose(const struct step *step, const struct sample *sample, const struct value *value) {
    if (step->kind == CORELANE_OP_SPATIAL && value->image_key)
        return -1; /* it follows its image instead */
    if (step->keys.is_given)
        return step_key_place(step, value->key);
    if (!value_is_image_or_label(value))
        return -1;
    bool is_label = value_kind(value) == CORELANE_KIND_LABEL;
    bool is_taken = step->kind == CORELANE_OP_SPATIAL  ? has_spatial_axes(value)
                    : step->kind == CORELANE_OP_LABELS ? is_label || is_only_array(sample, value)
                                                       : !is_label;
    return is_taken ? 0 : -1;
}

static corelane_status check_named(const struct step *step, const struct sample *sample,
                                   const char *key, corelane_error *err) {
    const struct value *value = sample_find(sample, key);
    if (!value)
        return step->allows_missing_keys ? CORELANE_OK : sample_require(sample, key, &value, err);
    if (step->kind == CORELANE_OP_SPATIAL && value->image_key &&
        step_key_place(step, value->image_key) < 0)
        return fail(err, CORELANE_INVALID, "'%s' follows '%s', so name that in `keys`",
                    excerpt(key).text, excerpt(value->image_key).text);
    return CORELANE_OK;
}

corelane_status keys_choose(const struct step *step, const struct sample *sample, int *places,
                            corelane_error *err) {
    if (sample->count == 0)
        return fail(err, CORELANE_INVALID, "it needs an input");
    for (size_t i = 0; i < step->keys.count; i++)
        TRY(check_named(step, sample, step->keys.items[i], err));
    bool has_chosen = false;
    for (size_t i = 0; i < sample->count; i++) {
        places[i] = choose(step, sample, sample->values[i]);
        has_chosen |= places[i] >= 0;
    }
    if (step->kind == CORELANE_OP_SPATIAL && !has_chosen && !step->keys.is_given)
        return fail(err, CORELANE_INVALID,
                    "no key has spatial axes; a tensor needs a channel axis first, and then those");
    return CORELANE_OK;
}

bool keys_are_all_labels(const struct step *step, const struct sample *sample) {
    for (size_t i = 0; i < sample->count; i++)
        if (!value_view(sample->values[i])->is_label &&
            choose(step, sample, sample->values[i]) >= 0)
            return false;
    return true;
}

bool keys_passes_over(const struct step *step, const struct value *value) {
    if (!value->is_undeclared || step->keys.is_given)
        return false;
    return step->kind == CORELANE_OP_SPATIAL
               ? has_spatial_axes(value)
               : step->kind == CORELANE_OP_INTENSITY && !value_view(value)->is_label;
}
